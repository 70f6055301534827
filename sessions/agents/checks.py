"""The endpoint check: from the admin, and before a lobby or a sweep. It calls the model, so never in a transaction."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from django.db import transaction
from django.utils import timezone

from calls import throttle
from calls.direct import CheckSender
from language import chat, endpoint_check, prompt_size
from language.endpoint_check import Finding, Report
from language.errors import InputError
from sessions.agents.estimates import Use, require_fit, uses_of
from sessions.agents.preload import await_model
from sessions.agents.prompts import longest_prompt, longest_request, longest_request_with
from sessions.game import GAMES
from studies import audit
from studies.access import Right, require
from studies.endpoints import adjust, find_endpoint, require_superuser
from studies.models import Condition, Endpoint, Study, User
from studies.schema import DEFAULT_GAME, GameSettings, stored_settings, validate_settings

LONGEST_WAIT = 90
SLOW_FOR_CHAT = 5  # seconds, in which a person types a short message
# A prompt shorter than this fits any chat model, so a sweep starts without trying it.
SURE_TO_FIT = 2000


def check_endpoint(actor: User | None, endpoint: Endpoint, game: str = DEFAULT_GAME) -> Report:
    """Try an endpoint with a game's default settings."""
    require_superuser(actor)
    if not endpoint.model:
        raise InputError("The endpoint names no model to check.")
    request = longest_request(None, game, validate_settings(game, {}))
    return _check(actor, None, endpoint, endpoint.model, request, LONGEST_WAIT)


def check_condition(actor: User | None, condition: Condition) -> list[str]:
    """Try each of a condition's models with its real image and longest prompt.

    Returns the warnings, and raises InputError if its agents could not play.
    """
    require(actor, Right.RUN, condition.study)
    warnings = [warning for settings in condition.all_settings for _, warning in settings.warnings()]
    usable_models(condition)
    uses = list(uses_of(condition))
    for first in {use.condition.part: use for use in reversed(uses)}.values():
        if (settings := first.condition.settings).fallback_endpoint:
            spare = find_endpoint(settings.fallback_endpoint)
            uses.append(replace(first, endpoint=spare, model=settings.fallback_model or spare.model))
    for use in uses:
        settings = use.condition.settings
        try:
            endpoint = _usable(use)
        except InputError:  # A further request, such as a questionnaire's, cannot fit. The checklist should know.
            _record(actor, condition.study, use.endpoint or find_endpoint(settings.endpoint), use.model, False)
            raise
        report = _check(actor, condition.study, endpoint, use.model, use.request, settings.turn_seconds)
        if report.problems:
            raise InputError(f"The endpoint {endpoint.name!r} failed its check. {' '.join(report.problems)}")
        warnings += report.warnings
        needed = -(-settings.most_agents // endpoint.concurrency) * report.seconds
        if settings.humans and GAMES[use.condition.game].has_conversation(settings) and needed > SLOW_FOR_CHAT:
            warnings.append(
                f"At this speed, an agent would need about {needed:.0f} s for a message late in a conversation. "
                "People type short ones faster, so it may seem slow or stand out."
            )
        elif settings.humans and needed > settings.advised_seconds:
            warnings.append(
                f"At this speed, {settings.most_agents} agents would need about {needed:.0f} s a round, and people are "
                f"advised to take {settings.advised_seconds:g} s."
            )
        if endpoint.origin == Endpoint.Origin.LOCAL:
            warnings.append("The small local model is for trying things out, not for research.")
    return list(dict.fromkeys(warnings))


def models_of(settings: GameSettings) -> list[tuple[str, str]]:
    """(endpoint name, model) for each that `check_condition` tries. Empty parts mean the defaults."""
    if not settings.uses_models:
        return []
    shares = settings.model_shares()
    dealt = [each for index, each in enumerate(settings.models) if shares[index] or not index]
    return dealt + [(settings.fallback_endpoint, settings.fallback_model)] * bool(settings.fallback_endpoint)


def usable_models(condition: Condition, find: Callable[[str], Endpoint] = find_endpoint) -> list[tuple[Endpoint, str]]:
    """A condition's endpoints and models, or an InputError for what would stop its agents before any call is made.

    Only `find` makes queries.
    """
    found = (_usable_in_game(condition, *game, find) for game in condition.stored_games)
    return list(dict.fromkeys(chain.from_iterable(found)))


def _usable_in_game(
    condition: Condition, game: str, values: dict[str, object], find: Callable[[str], Endpoint]
) -> list[tuple[Endpoint, str]]:
    settings = stored_settings(game, values)
    endpoints = {name: find(name) for name in sorted(settings.endpoint_names)}
    models = [(endpoints[name], model or endpoints[name].model) for name, model in models_of(settings)]
    request = chat.Request([])
    if any(endpoint.context_tokens for endpoint, _ in models):
        # Every picture counts as the same number of tokens.
        prompt, image = longest_prompt(game, settings), b"picture" if settings.shown_figure else None
        request = longest_request_with(settings, prompt, image, [b"picture"] * len(prompt.pictures))
    return [(_usable(Use(condition, endpoint, model, request, 0)), model) for endpoint, model in models]


def check_study(actor: User | None, study: Study) -> list[str]:
    """Check each model with the first condition that uses it. Returns the warnings, or raises InputError."""
    require(actor, Right.RUN, study)
    tried: set[tuple[str, str]] = set()
    warnings = []
    for condition in study.conditions.all():
        usable_models(condition)
        if untried := {model for settings in condition.all_settings for model in models_of(settings)} - tried:
            warnings += check_condition(actor, condition)
            tried |= untried
    if not tried:
        raise InputError("No seat of this study is played by a model, so there is nothing to check.")
    return list(dict.fromkeys(warnings))


def require_usable(uses: list[Use]) -> list[str]:
    """Before a sweep, try each model once, with and without a figure. Returns the warnings, or raises InputError."""
    longest = {
        (_usable(use), use.model, prompt_size.count_images(use.request.messages)): use
        for use in sorted(uses, key=lambda use: use.prompt_tokens)
    }
    warmest = max((use.request.temperature or 0 for use in uses), default=0)
    warnings = []
    for (endpoint, model, _), use in longest.items():
        await_model(endpoint)
        report = endpoint_check.glance(
            endpoint.target(model),
            replace(use.request, temperature=use.request.temperature or warmest),
            is_long=use.prompt_tokens + use.reply_tokens > SURE_TO_FIT,
            timeout=use.condition.settings.turn_seconds,
            sender=CheckSender(endpoint),
        )
        if report.problems:
            raise InputError(f"Condition {use.condition.name!r}: {' '.join(report.problems)}")
        adjust(endpoint.id, model, report.adjustments)
        warnings += [f"{model}: {warning}" for warning in report.warnings]
    return list(dict.fromkeys(warnings))


def _usable(use: Use) -> Endpoint:
    endpoint = use.endpoint or find_endpoint(use.condition.settings.endpoint)
    if not use.model:
        raise InputError(
            f"Condition {use.condition.name!r} names no model, and nor does the endpoint {endpoint.name!r}. "
            "Name one in either, or set COMMONGROUND_LLM_MODEL."
        )
    require_fit(use)
    return endpoint


def _check(
    actor: User | None, study: Study | None, endpoint: Endpoint, model: str, request: chat.Request, timeout: float
) -> Report:
    try:
        target = endpoint.target(model)
    except InputError as error:
        report = Report(findings=[Finding("problem", str(error))])
    else:
        await_model(endpoint)
        timeout = min(timeout, LONGEST_WAIT)
        report = endpoint_check.check(
            target, request, concurrency=endpoint.concurrency, timeout=timeout, sender=CheckSender(endpoint)
        )
    with transaction.atomic():
        if report.seconds:
            throttle.reset([endpoint.id])
            adjust(endpoint.id, model, report.adjustments, chat.possible_adjustments(request))
        findings = [(finding.level, finding.text) for finding in report.findings]
        # The endpoint's page speaks of its own model, at its present address.
        tried = Endpoint.objects.filter(id=endpoint.id, url=endpoint.url, model=model)
        tried.update(findings=findings, checked_at=timezone.now())
        _record(actor, study, endpoint, model, not report.problems)
    return report


def _record(actor: User | None, study: Study | None, endpoint: Endpoint, model: str, passed: bool) -> None:
    """Under the name that the endpoint has by now, as a check takes a while."""
    name = Endpoint.objects.filter(id=endpoint.id).values_list("name", flat=True).first() or endpoint.name
    audit.record(actor, "endpoint checked", study, endpoint=name, model=model, passed=passed)
