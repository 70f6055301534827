"""Estimating and starting a replay. Its sweep then plays, pauses and ends like any other."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from itertools import product
from uuid import uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from calls import throttle
from language.errors import InputError
from sessions.agents.estimates import Estimate, Use, use_in_replay
from sessions.agents.prompts import longest_prompt, request_for
from sessions.models import Replay, Session, Sweep, Turn
from sessions.replay import plans
from sessions.replay.branching import branch
from sessions.replay.clearance import check_source
from sessions.replay.plans import Plan, Variant
from sessions.replay.predictions import turns_to_predict
from sessions.sweeps import sweeps
from studies import audit
from studies.access import Right, require
from studies.discarding import discard_due, hide
from studies.locks import lock, short_transaction
from studies.models import Condition, Endpoint, Study, User

__all__ = ["Plan", "Variant", "estimate_replay", "replays_of", "start_replay"]

SHARED = ("endpoint", "model", *plans.OF_REQUESTS)  # What a variant changes in the session's other games too.


def replays_of(source: Study) -> QuerySet[Replay]:
    return Replay.objects.filter(study__source=source, study__discard_after=None).select_related("study__source")


def estimate_replay(actor: User | None, plan: Plan) -> Estimate:
    """Refuse a plan that could not be played or is not allowed, and say what it will take. No call is made."""
    for study in {each.study for each in plan.sessions}:
        require(actor, Right.RUN, study)
    plans.check(plan)
    variants = plans.completed(plan)
    uses = [use for source, variant in product(plan.sessions, variants) for use in _uses(plan, source, variant)]
    if plan.mode == Replay.Mode.PREDICT and not uses:
        raise InputError("Those seats have no answer to predict. A prediction needs an earlier move to compare with.")
    return Estimate(len(plan.sessions) * len(variants) * plan.runs, uses)


def _uses(plan: Plan, source: Session, variant: Variant) -> Iterator[Use]:
    names, changes = plans.seats_in(source, plan.seats), plans.changes_in(source, variant)
    endpoint, predicts = Endpoint.named(variant.endpoint), plan.mode == Replay.Mode.PREDICT
    for game in source.games.filter(part_number__gte=0 if predicts else source.part_number):
        is_chosen = game == source
        settings = plans.settings_with(game, {key: changes[key] for key in changes if is_chosen or key in SHARED})
        from_round = plan.from_round if is_chosen else None
        if predicts:
            calls = turns_to_predict(game, names, from_round).count()
        else:
            calls = _turns_to_play(game, names, from_round, getattr(settings, "max_calls", 1)) * plan.runs
        if calls and endpoint:
            check_source(source, endpoint, settings.request_fields)
        if calls:
            named = Condition(study=source.study, name=variant.name, game=game.design["game"])
            named.values = settings.model_dump(mode="json")
            use = use_in_replay(named, endpoint, variant.model, calls, remembers=bool(game.part))
            if settings.shown_figure and not plan.shows_figure:
                use = replace(use, request=request_for(settings, longest_prompt(named.game, settings), None))
            yield use


def _turns_to_play(game: Session, names: list[str], from_round: int | None, asks: int) -> int:
    """In each conversation a model can be asked that many times."""
    turns = game.turns.filter(seat__name__in=names, round__gte=from_round or 0).exclude(status=Turn.Status.SKIPPED)
    spoken = Q(seen__isnull=False) | Q(repeat__gt=0)
    return (
        turns.exclude(spoken).count() + asks * turns.filter(spoken).values("seat", "round", "step").distinct().count()
    )


def start_replay(
    actor: User | None,
    plan: Plan,
    budget: sweeps.Budget,
    watched_until: datetime | None = None,
    *,
    allows_failures: bool = False,
) -> Replay:
    """Try the models with made-up prompts, and open every branch. A replay that is refused leaves nothing behind."""
    planned = estimate_replay(actor, plan)
    warnings = sweeps.require_possible(planned, budget)
    plan = replace(plan, variants=plans.completed(plan))
    with transaction.atomic():
        replay = _store(plan)
        sweep = sweeps.open_sweep(replay.study, planned, budget, watched_until, allows_failures=allows_failures)
        details = {"sweep": sweep.id, "mode": plan.mode, "sources": replay.sources, "warnings": warnings}
        details["models"] = sorted({(at.id, use.model, at.name) for use in planned.uses if (at := use.endpoint)})
        details["of_people"] = any(each.purpose != Session.Purpose.SIMULATION for each in plan.sessions)
        audit.record(actor, audit.REPLAY_STARTED, replay.study, **details, **asdict(budget))
    try:
        _open_branches(plan, replay, sweep)
    except InputError:
        hide(replay.study)
        discard_due()
        raise
    throttle.reset(use.endpoint.id for use in planned.uses if use.endpoint)
    sweeps.being_opened(sweep).update(status=Sweep.Status.RUNNING, reason="", resumed_at=timezone.now())
    return replay


def _store(plan: Plan) -> Replay:
    source = lock(plan.sessions[0].study)  # so that a double click starts one replay
    asked = {
        "mode": plan.mode,
        "seats": {each.name: plans.seats_in(each, plan.seats) for each in plan.sessions},
        "part": plan.sessions[0].part,
        "from_round": plan.from_round,
        "runs": plan.runs,
        "variants": [asdict(variant) for variant in plan.variants],
    }
    for other in replays_of(source).filter(study__sweeps__status__in=sweeps.UNENDED):
        if asked.items() <= vars(other).items():
            raise InputError(f"{other.study} is this same replay, and has not ended. Wait for it, or cancel it first.")
    kind = "Prediction" if plan.mode == Replay.Mode.PREDICT else "Rerun"
    name = f"{kind} {Replay.objects.filter(study__source=source).count() + 1}"
    # No short name of a lab's study can start with a full stop.
    study = Study(name=name, slug=f".{uuid4().hex}", seed=source.seed, origin=Study.Origin.REPLAY, source=source)
    study.save()
    return Replay.objects.create(study=study, sources=[each.name for each in plan.sessions], **asked)


def _open_branches(plan: Plan, replay: Replay, sweep: Sweep) -> None:
    """Run by run, so that a replay that stops early has covered the variants evenly."""
    conditions = {each.name: Condition(study=replay.study, name=each.name) for each in plan.variants}
    Condition.objects.bulk_create(conditions.values())
    for run, source, variant in product(range(1, plan.runs + 1), plan.sessions, plan.variants):
        names, is_rerun = replay.seats[source.name], plan.mode == Replay.Mode.RERUN
        changes = plans.changes_in(source, variant) if names or not is_rerun else variant.settings
        with short_transaction():
            lock(source)  # An erasure either finds this branch, or has ended before it.
            if lock(sweep).reason != sweeps.OPENING:
                raise InputError("The replay was cancelled while its sessions were being opened.")
            taken = names if is_rerun else ()
            first = branch(source, conditions[variant.name], sweep, run, taken, plan.from_round, changes)
            if not plan.shows_figure:
                first.games.update(figure=None)
