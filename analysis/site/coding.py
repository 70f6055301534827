"""Having a model label a study's texts: the estimate, starting, stopping, and how far it has come."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from analysis.coding.codebook import MODEL, Code
from analysis.coding.model_coder import request_for
from analysis.models import Analysis, CodingRun, Label
from analysis.options import Options
from analysis.site import runs
from analysis.site.coded_texts import counted_sessions, texts_in
from analysis.site.codes import codes_of, wording_of
from analysis.site.labels import BY_MODEL, current_labels, labels_set_aside
from analysis.site.model_access import consented_fields
from calls import spending, throttle
from language import chat, prompt_size
from language.errors import InputError
from sessions.models import Turn
from sessions.sweeps.sweeps import Budget
from studies import audit
from studies.access import Right, require
from studies.design.approval import check_endpoint
from studies.endpoints import find_endpoint
from studies.locks import lock
from studies.models import Endpoint, Study, User

if TYPE_CHECKING:
    from analysis.coding.texts import CodedText

Status = CodingRun.Status
SHOWN = ("model", "reason", "done", "total", "calls", "tokens", "cost", "max_calls", "max_tokens", "max_cost")


@dataclass
class CodingEstimate:
    """What the texts that lack this model's label will take, before retries. A cached answer makes it less."""

    endpoint: str
    model: str
    sessions: list[str] = field(default_factory=list)
    labels: int = 0
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    longest_prompt: int = 0
    longest_reply: int = 0
    cost: float | None = None

    def lines(self) -> list[tuple[str, str]]:
        return [
            ("Labels to give", f"{self.labels:,}"),
            ("Sessions", f"{len(self.sessions):,}"),
            ("Model calls", f"up to {self.calls:,}, before retries"),
            ("Prompt tokens", f"about {self.prompt_tokens:,}"),
            ("Reply tokens", f"up to {self.reply_tokens:,}"),
            ("Cost", "unknown: no prices are set" if self.cost is None else f"about {max(self.cost, 0.01):,.2f}"),
        ]


def unlabelled(
    study: Study, session: str, codes: Sequence[Code], coder: str, *, retries: bool
) -> Iterator[tuple[Code, dict[int, "CodedText"]]]:
    """Each code with the session's texts that lack the coder's label. `retries` adds those that it could not label."""
    texts = texts_in(study, session, codes)
    stored = Label.objects.filter(turn__session__study=study, turn__session__name=session, coder=coder)
    done = set((stored.exclude(label="") if retries else stored).values_list("turn", "code", "wording"))
    for code in codes:
        wording = wording_of(code)
        yield code, {pk: text for pk, text in texts[code.key].items() if (pk, code.key, wording) not in done}


def reply_tokens(study: Study) -> int:
    return Options(**Analysis.objects.filter(study=study).values_list("options", flat=True).first() or {}).judge_tokens


def _chosen(study: Study, endpoint_name: str, model: str) -> tuple[Endpoint, str]:
    check_endpoint(study, endpoint := find_endpoint(endpoint_name))
    consented_fields(study, endpoint)
    if not (model := model.strip() or endpoint.model):
        raise InputError(f"The endpoint {endpoint.name!r} has no model of its own. Name one.")
    if len(model) > 200 or not model.isprintable():
        raise InputError("A model's name is one line of at most 200 characters.")
    return endpoint, model


def estimate_coding(actor: User | None, study: Study, endpoint: str = "", model: str = "") -> CodingEstimate:
    """`endpoint` is a name, and empty for the site's default. No call is made."""
    require(actor, Right.DESIGN, study)
    (server, model), codes, cap = _chosen(study, endpoint, model), codes_of(study), reply_tokens(study)
    if not codes:
        raise InputError("The study has no codes. Add a question about its texts first.")
    planned, prompts = CodingEstimate(server.name, model), dict[int, int]()
    for session in counted_sessions(study):
        waiting = unlabelled(study, session, codes, MODEL + model, retries=True)
        requests = [request_for(code, text, cap) for code, texts in waiting for text in texts.values()]
        prompts |= {hash(str(each.messages)): prompt_size.estimate_tokens(each.messages) for each in requests}
        planned.sessions += [session] * bool(requests)
        planned.labels += len(requests)
        cap = max([cap, *(each.max_tokens or 0 for each in requests)])  # A long option needs more.
    planned.calls, planned.reply_tokens, planned.longest_reply = len(prompts), len(prompts) * cap, cap
    planned.prompt_tokens, planned.longest_prompt = sum(prompts.values()), max(prompts.values(), default=0)
    planned.cost = server.cost(planned.prompt_tokens, planned.reply_tokens)
    return planned


def start_coding(actor: User | None, study: Study, endpoint: str, model: str, budget: Budget) -> CodingRun:
    """Label what the model has not labelled yet. That also resumes a stopped run, and adds the later sessions."""
    planned = estimate_coding(actor, study, endpoint, model)
    server = find_endpoint(planned.endpoint)
    if budget.max_cost is not None and planned.cost is None:
        raise InputError("A cap on cost needs prices on the endpoint. Cap the calls or tokens instead.")
    if not (planned.labels or current_labels(study).filter(coder=MODEL + planned.model).exists()):
        raise InputError("There is nothing to label yet: no session that counts in the analysis has ended with a text.")
    throttle.reset([server.id])
    with transaction.atomic():
        lock(study)  # so that a double click starts one run
        if study.coding_runs.filter(status=Status.RUNNING).exists():
            raise InputError("A model is labelling this study's texts already. Wait for it, or stop it first.")
        runs.request(study.id, hinted_at=None, finished_at=None)
        current_labels(study).filter(coder=MODEL + planned.model, label="").delete()  # to be asked again
        run = study.coding_runs.create(
            endpoint=server,
            model=planned.model,
            sessions=planned.sessions,
            total=planned.labels,
            largest_call_tokens=planned.longest_prompt + planned.longest_reply,
            largest_call_cost=spending.dearest_cost(server, planned.longest_prompt, planned.longest_reply),
            **asdict(budget),
        )
        details = {"endpoint": server.id, "model": run.model, "labels": run.total}
        audit.record(actor, audit.CODING_STARTED, study, **details, **asdict(budget))
    return run


@transaction.atomic
def stop_coding(actor: User | None, study: Study) -> None:
    """No further call begins. The labels so far stay, and so do those of the calls under way."""
    require(actor, Right.DESIGN, study)
    running = study.coding_runs.filter(status=Status.RUNNING)
    model = running.values_list("model", flat=True).first()
    if not running.update(status=Status.STOPPED, reason="It was stopped by a member of the team."):
        raise InputError("No model is labelling this study's texts.")
    audit.record(actor, "coding stopped", study, model=model)


def coding_status(study: Study) -> dict[str, Any]:
    """The latest run, whose `state` is empty, running, stopped or finished, and what the labels still lack.

    `unreadable` counts the texts to which its model gave no label, and `set_aside` is `labels_set_aside`.
    """
    run = study.coding_runs.select_related("endpoint").last()
    by_model = current_labels(study).filter(coder=run.coder) if run else current_labels(study).filter(BY_MODEL)
    begun = set(by_model.values_list("turn__session__name", flat=True).distinct())
    with_texts = study.sessions.filter(Exists(Turn.objects.filter(session=OuterRef("pk")).exclude(text="")))
    lacking = set(with_texts.values_list("name", flat=True)) - begun
    shown = run or CodingRun()
    return {
        "state": run.status if run else "empty",
        "endpoint": shown.endpoint.name if shown.endpoint else None,
        **{name: getattr(shown, name) for name in SHOWN},
        "unreadable": by_model.filter(label="").count(),
        "unlabelled_sessions": [name for name in counted_sessions(study) if name in lacking],
        "set_aside": labels_set_aside(study),
    }


def label_prompts(study: Study) -> Iterator[tuple[Label, chat.Request | None]]:
    """Each current label that a model gave here, with its request rebuilt. It is None if the text was hidden since."""
    codes = {code.key: code for code in codes_of(study)}
    asked = current_labels(study).exclude(prompt_hash="").select_related("turn__session", "turn__seat")
    for session, labels in groupby(asked.order_by("turn__session__name", "id"), attrgetter("turn.session.name")):
        texts = texts_in(study, session, list(codes.values()))
        for label in labels:
            text = texts[label.code].get(label.turn_id)
            yield label, request_for(codes[label.code], text) if text else None
