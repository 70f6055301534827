"""Drawing the texts that people label, and how far they have come.

Each session's texts have one random order, which follows from its seed. A sample is the first texts in that order, so
drawing again can only add to it, and every text of the session has the same chance.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import QuerySet

from analysis.coding.codebook import Code
from analysis.models import DrawnText
from analysis.site import runs
from analysis.site.coded_texts import counted_games, counted_sessions, texts_in
from analysis.site.codes import codes_of
from analysis.site.labels import BY_MODEL, current_labels, unerased
from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.locks import lock
from studies.models import Membership, Study, User

if TYPE_CHECKING:
    from analysis.coding.texts import CodedText


@dataclass
class SampleStatus:
    """A text counts once for each code for which it was drawn. `coders` holds the count of each account."""

    drawn: int
    missing: int
    sessions: int
    undrawn_sessions: int
    coders: dict[str, int]


def _rank(seed: int, text: "CodedText") -> bytes:
    """It holds neither the code nor a row's id, so a renamed code or a second import gets the same texts."""
    return hashlib.sha256("\0".join(map(str, (seed, *text.place))).encode()).digest()


def _orders(study: Study, codes: Sequence[Code]) -> Iterator[tuple[str, Code, list[int]]]:
    """Excluded players' texts are drawn too. Otherwise they would have had no chance if the exclusion were lifted."""
    seeds = dict(study.sessions.firsts().values_list("name", "seed"))
    for session in counted_sessions(study):
        texts = texts_in(study, session, codes)
        for code in codes:
            ranks = {turn: _rank(seeds[session], text) for turn, text in texts[code.key].items()}
            yield session, code, sorted(ranks, key=ranks.__getitem__)


def _chances(order: Sequence[int], stored: Mapping[int, float], size: int) -> dict[int, float]:
    """The chances to store for a session's sample once it has that size.

    What an erasure leaves of a random sample is a random sample of the remaining texts, so the same share holds.
    A file's sample keeps its chances unless it grows, and it can grow only if they are all equal.
    """
    drawn = [turn for turn in order if turn in stored]
    added = [turn for turn in order if turn not in stored][: max(size - len(drawn), 0)]
    is_from_file = drawn != order[: len(drawn)]
    if len({stored[turn] for turn in drawn}) > 1 or (is_from_file and not added):
        return {}
    return {turn: (len(drawn) + len(added)) / len(order) for turn in drawn + added}


def draw_sample(actor: User | None, study: Study) -> int:
    """Bring each ended session's sample up to the size that its code asks for. Return how many texts that adds."""
    require(actor, Right.DESIGN, study)
    if not (codes := codes_of(study)):
        raise InputError("The study has no codes. Add a question about its texts first.")
    orders = list(_orders(study, codes))
    if not any(order for _, _, order in orders):
        raise InputError("There is nothing to draw from: no session that counts in the analysis has ended with a text.")
    with transaction.atomic():
        lock(study)
        stored: dict[str, dict[int, float]] = {code.key: {} for code in codes}
        draws = DrawnText.objects.filter(turn__session__study=study, code__in=stored)
        for key, turn, chance in draws.values_list("code", "turn", "chance"):
            stored[key][turn] = chance
        changed = [
            (session, DrawnText(turn_id=turn, code=code.key, chance=chance))
            for session, code, order in orders
            for turn, chance in _chances(order, stored[code.key], code.sample).items()
            if stored[code.key].get(turn) != chance
        ]
        if not changed:
            return 0
        turns = {draw.turn_id for _, draw in changed}
        if unerased(turns) != turns:
            raise InputError("Some texts were erased just now, so nothing was drawn. Draw again.")
        added = {draw.turn_id for _, draw in changed if draw.turn_id not in stored[draw.code]}
        rows = [draw for _, draw in changed]
        DrawnText.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["turn", "code"], update_fields=["chance"]
        )
        runs.request(study.id)
        sessions, sizes = {session for session, _ in changed}, {code.key: code.sample for code in codes}
        audit.record(actor, "sample drawn", study, texts=len(added), sessions=len(sessions), sizes=sizes)
    return len(added)


def counted_draws(study: Study, codes: Sequence[Code]) -> QuerySet[DrawnText]:
    """The drawn texts that the analysis counts, and that people are therefore asked to label."""
    counted = counted_games(study).values("name")
    draws = DrawnText.objects.filter(turn__session__study=study, turn__session__name__in=counted)
    if not runs.session_choices(study)["include_excluded"]:
        draws = draws.filter(turn__seat__excluded_at=None)
    draws = draws.exclude(turn__is_hidden=True, turn__message__isnull=False)
    return draws.filter(turn__erased="", code__in=[code.key for code in codes])


def sample_status(study: Study) -> SampleStatus:
    draws = counted_draws(study, codes_of(study)).values_list("turn", "code", "turn__session__name")
    drawn = {(turn, code): session for turn, code, session in draws}
    labels = current_labels(study).exclude(BY_MODEL).values_list("turn", "code", "user__username")
    given = [((turn, code), name) for turn, code, name in labels if (turn, code) in drawn]
    coders = Membership.current().filter(study=study, role=Membership.Role.CODER)
    counts = dict.fromkeys(coders.values_list("user__username", flat=True), 0)
    counts |= Counter(name for _, name in given if name)
    sessions = set(drawn.values())
    undrawn = set(counted_sessions(study)) - sessions
    return SampleStatus(
        len(drawn), len(drawn) - len(dict(given)), len(sessions), len(undrawn), dict(sorted(counts.items()))
    )
