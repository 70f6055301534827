"""What a study needs: sessions, and from those people, money, model calls and hours."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from scipy import stats

from analysis.design import AnalysisPlan, StudyDesign
from analysis.installed import analysis_of
from analysis.models import Result
from analysis.planning.assumptions import Assumptions
from analysis.planning.needs import Money, Needs
from analysis.planning.pilot import Spread, pilot_spreads
from analysis.planning.sizing import size
from language.errors import InputError
from sessions.agents.estimates import Use, estimate
from sessions.game import GAMES
from sessions.models import Session
from studies.models import Condition, Recruitment, Study
from studies.models.study import MAX_SESSIONS_PER_CONDITION
from studies.participants.recruitment import recruitment_of
from studies.participants.waits import most_waiting_pay
from studies.parts import orders_of, parts_of
from studies.recruiters import recruiter_of


class SessionCost(NamedTuple):
    seats: int
    recruits: float
    pay: float
    currency: str
    minutes: float
    rates: list[float]
    bonus_unknown: bool


def stored_spreads(pilot: Study, plan: AnalysisPlan) -> dict[str, Spread]:
    """Each outcome's spread between the finished real sessions of a study's present result."""
    result = Result.objects.defer("report", "curves").filter(study=pilot).first()
    if result is None or result.is_stale:
        raise InputError(f"{pilot.name} has no up-to-date results to take a spread from. Open its Results page.")
    real = pilot.sessions.filter(status=Session.Status.FINISHED, is_rehearsal=False, excluded_at=None)
    cut_short = pilot.sessions.exclude(status=Session.Status.FINISHED).values("name")
    real = real.exclude(name__in=cut_short)
    names, sessions = set(real.values_list("name", flat=True)), json.loads(result.data)["sessions"].values()
    return pilot_spreads([one | {"undefined": {}} for one in sessions if one["name"] in names], plan)


def needs_of(study: Study, design: StudyDesign, assumed: Assumptions, pilot: Mapping[str, Spread]) -> Needs:
    """Strict JSON. `notes` says why an amount is null, and what it leaves out."""
    conditions, rules = list(study.conditions.all()), recruitment_of(study)
    if assumed.platform_fee is None:
        assumed = assumed.model_copy(update={"platform_fee": recruiter_of(rules.admits).commission})
    blocked = {
        each.name
        for each in conditions
        if any(analysis_of(own.game).shares_draws for own in each.games) and not each.settings.humans
    }
    sized = size(design, assumed, pilot, blocked, study.sessions_per_condition)
    each = assumed.sessions or sized["sessions_per_condition"]
    live = [_one_session(condition, rules, assumed) for condition in conditions if condition.settings.humans]
    one = estimate(Study(id=study.id, seed=study.seed, sessions_per_condition=1))
    calls = replace(one, uses=[replace(use, calls=use.calls * each) for use in one.uses])
    prices = [_price(use, assumed) for use in calls.uses]

    currencies = {session.currency for session in live}
    pay = None if len(currencies) > 1 else round(each * sum(session.pay for session in live), 2)
    money: Money = {
        "pay": pay,
        "fees": pay and round(pay * (assumed.platform_fee or 0), 2),
        "models": None if None in prices else round(sum(price or 0 for price in prices), 2),
    }
    is_known = pay is not None and (bool(live) or money["models"] is not None)
    rates = [rate for session in live for rate in session.rates] if pay is not None else []
    minutes = [session.minutes for session in live]
    unattended = sum(
        use.calls * assumed.call_seconds / (assumed.calls_at_once or (use.endpoint.concurrency if use.endpoint else 1))
        for use in calls.uses
        if not use.condition.settings.humans
    )
    orders = len(orders_of(parts_of(study)))
    notes = {
        "The conditions pay in different currencies, so no amount is added up.": pay is None,
        "No prices are known for the model calls. Give a prompt price and a reply price.": money["models"] is None,
        "The calls and their cost are a bound, since a conversation asks an agent only as the talk needs.": (
            calls.has_conversations
        ),
        "Model prices are taken to be in the currency of the pay.": live and money["models"],
        "The pay counts the longest wait before each game, and that everyone comes back to each later wave.": (
            live and len(design.parts) > 1
        ),
        f"With {orders} orders of the parts, run a multiple of {orders} sessions per condition.": each % orders,
        "A game here does not state its highest bonus, so none is counted. Give a mean bonus.": any(
            session.bonus_unknown for session in live
        ),
        "Runs are blocks. What their shared draws take out of the spread is not counted, so this errs high.": blocked,
        f"The study is set to {study.sessions_per_condition:,} per condition, which is too few. Raise "
        "sessions_per_condition.": study.sessions_per_condition < sized["sessions_per_condition"],
        f"A study can have {MAX_SESSIONS_PER_CONDITION:,} sessions per condition at most.": (
            each > MAX_SESSIONS_PER_CONDITION
        ),
    }
    return {
        **sized,
        "conditions": design.names,
        "sessions_costed": each,
        "sessions": each * len(conditions),
        "seats_for_people": each * sum(session.seats for session in live),
        "people": math.ceil(round(each * sum(session.recruits for session in live), 6)),
        "model_calls": calls.calls,
        "prompt_tokens": calls.likely_prompt_tokens,
        "reply_tokens": calls.likely_reply_tokens,
        "cost": round(sum(amount or 0 for amount in money.values()), 2) if is_known else None,
        "currency": min(currencies) if len(currencies) == 1 else "",
        "money": money,
        "hourly_rate": [round(min(rates), 2), round(max(rates), 2)] if rates else [],
        "minutes": minutes and [min(minutes), max(minutes)],
        "hours": {"live": each * sum(minutes) / 60, "unattended": unattended / 3600},
        "assumptions": assumed.model_dump(),
        "notes": [note for note, applies in notes.items() if applies],
    }


def _one_session(condition: Condition, rules: Recruitment, assumed: Assumptions) -> SessionCost:
    settings = condition.settings
    seats, base = settings.humans, float(settings.base_fee)
    absent = stats.nbinom.ppf(assumed.fill_chance, seats, 1 - assumed.no_shows) if assumed.no_shows else 0
    booked = seats + int(absent)
    recruits = booked / (1 - assumed.screened_out)
    spare = float(stats.binom(booked, 1 - assumed.no_shows).expect(lambda came: (came - seats).clip(0), lb=0))
    bonus, minutes, bonus_unknown = 0.0, assumed.other_minutes, False
    for game, own in ((GAMES[each.game], each.settings) for each in condition.games):
        most, advised = getattr(own, "most_points", None), game.round_seconds(own, own.advised_seconds)
        bonus += float(own.bonus(most or 0))
        minutes += (own.rounds - game.first_round + 1) * (assumed.round_seconds or advised) / 60
        bonus_unknown |= assumed.bonus is None and most is None and own.bonus(1000) > 0
    bonus = bonus if assumed.bonus is None else assumed.bonus
    apart = spare * float(rules.waiting_pay) + (recruits - booked) * float(rules.screening_pay)
    waves = sum(part.pay for part in condition.study.parts.all() if part.after_days)
    apart += seats * float(most_waiting_pay(condition.study) + waves)
    rates = [base * 60 / minutes, (base + bonus) * 60 / minutes]
    return SessionCost(
        seats, recruits, seats * (base + bonus) + apart, settings.currency, minutes, rates, bonus_unknown
    )


def _price(use: Use, assumed: Assumptions) -> float | None:
    prompt, reply = (
        getattr(use.endpoint, name, None) if (given := getattr(assumed, name)) is None else given
        for name in ("input_price", "output_price")
    )
    if prompt is None or reply is None:
        return None
    return float(use.calls * (use.prompt_tokens * prompt + use.reply_tokens * reply) / 10**6)
