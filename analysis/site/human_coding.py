"""A person's way through the sample: the text that comes next, and storing their labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from analysis.coding.codebook import Code
from analysis.site.coded_texts import texts_in
from analysis.site.codes import codes_of, wording_of
from analysis.site.labels import BY_MODEL, current_labels, store_label
from analysis.site.sample import counted_draws
from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.models import Study, User

if TYPE_CHECKING:
    from analysis.coding.texts import CodedText

GONE = "That text has left the sample, or its question was changed meanwhile. Nothing was stored for it."


@dataclass
class Item:
    """A drawn text with those of its codes that show the same context. `labels` are this coder's own."""

    turn: int
    session: str
    codes: list[Code] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    label_id: int = 0
    lacks_any_label: bool = False

    @property
    def is_done(self) -> bool:
        return len(self.labels) == len(self.codes)


@dataclass
class Screen:
    """All that a coder is shown. `handle` is empty when no text is left, and `back` when there is none before it."""

    done: int
    total: int
    handle: str
    back: str
    text: "CodedText | None" = None
    codes: list[Code] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)


def _items(actor: User, study: Study) -> dict[str, Item]:
    """The coder's items by their handles.

    A handle is a keyed hash, so neither it nor the order that it gives says where a text is from. It differs between
    coders, and changes with a question's wording.
    """
    require(actor, Right.CODE, study)
    codes = codes_of(study)
    wordings = {code.key: wording_of(code) for code in codes}
    labels = list(current_labels(study).exclude(BY_MODEL).values_list("turn", "code", "user", "label", "id"))
    own = {(turn, key): (label, pk) for turn, key, user, label, pk in labels if user == actor.id}
    labelled = {(turn, key) for turn, key, *_ in labels}
    draws = list(counted_draws(study, codes).values_list("code", "turn", "turn__session__name"))
    items: dict[tuple[int, int], Item] = {}
    for code in codes:
        for turn, session in (draw[1:] for draw in draws if draw[0] == code.key):
            item = items.setdefault((turn, code.context), Item(turn, session))
            item.codes.append(code)
            item.lacks_any_label |= (turn, code.key) not in labelled
            if (turn, code.key) in own:
                item.labels[code.key], item.label_id = own[turn, code.key]

    def handle_of(item: Item) -> str:
        named = f"{actor.id} {item.turn} {[(code.key, wordings[code.key]) for code in item.codes]}"
        return salted_hmac("coding", named, algorithm="sha256").hexdigest()[:24]

    return {handle_of(item): item for item in items.values()}


def next_text(actor: User, study: Study, handle: str = "") -> Screen:
    """The text with that handle, or else the next one.

    Texts that nobody has labelled come first, so that several coders finish the sample before they overlap. Among
    those, short contexts come before long ones, which the coder might otherwise remember.
    """
    items = _items(actor, study)
    done = sorted((each for each in items if items[each].is_done), key=lambda each: items[each].label_id)
    waiting = [
        (not item.lacks_any_label, item.codes[0].context, key) for key, item in items.items() if not item.is_done
    ]
    earlier = done[: done.index(handle)] if handle in done else done
    screen = Screen(len(done), len(items), "", earlier[-1] if earlier else "")
    for key in [handle] * (handle in items) + [key for *_, key in sorted(waiting)]:
        item, code = items[key], items[key].codes[0]
        if text := texts_in(study, item.session, [code])[code.key].get(item.turn):
            screen.handle, screen.text, screen.codes, screen.labels = key, text, item.codes, item.labels
            _record_daily(actor, "sample read", study, texts=len(done))
            break
    return screen


@transaction.atomic
def give_label(actor: User, study: Study, handle: str, answers: Sequence[str]) -> None:
    """Store or change the coder's answers to a text's codes. Sending the same answers twice stores them once."""
    actor = actor.locked()  # so that the second of two submits sees the first
    items = _items(actor, study)
    if not (item := items.get(handle)):
        raise InputError(GONE)
    labels = {}
    for code, answer in zip(item.codes, [*answers, *[""] * len(item.codes)], strict=False):
        if (label := code.read_label(answer)) is None:
            raise InputError(f"Answer “{code.question}” with {code.answers}.")
        labels[code.key] = label
        store_label(study, item.turn, code, actor, label)
    if any(labels[key] != before for key, before in item.labels.items()):
        _record_daily(actor, "labels changed", study)
    if not item.is_done and all(each.is_done for each in items.values() if each is not item):
        audit.record(actor, "sample labelled", study, texts=len(items))


def _record_daily(actor: User, action: str, study: Study, **details: object) -> None:
    """The log gets one entry for a day's work, and not one for each text."""
    midnight = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0)
    if not study.audit_entries.filter(actor=actor.username, action=action, at__gte=midnight).exists():
        audit.record(actor, action, study, **details)
