"""Why an action would be refused. Each function puts the action's own check to a study's facts, and makes no query."""

from collections.abc import Iterable
from dataclasses import dataclass

from analysis.design import plan_of
from analysis.site import plans
from governance import gate
from portal.admin.hub import Heading
from portal.guide.facts import Facts, refusal
from sessions.agents.estimates import Estimate
from sessions.sweeps import sweeps
from studies.models import Condition

NEEDS: dict[Heading, str] = {
    "Design": "a design that can be played",
    "Consent": "the consent form",
    "Endpoint": "an endpoint that works",
    "Approval": "a valid approval",
}


@dataclass(frozen=True)
class Obstacle:
    """`steps` are those that can remove it, in the checklist's order."""

    reason: str
    steps: list[Heading]

    @property
    def waits(self) -> str:
        return f"It waits for {' and '.join(NEEDS[name] for name in self.steps)}." if self.steps else self.reason


def to_approval(facts: Facts) -> str:
    """What the protocol refuses of the conditions that have people. A missing endpoint is another step's matter."""
    for settings in facts.settings_of(facts.with_people):
        endpoints = [facts.endpoints[name] for name in sorted(settings.endpoint_names) if name in facts.endpoints]
        if why := refusal(facts.clearance.check_protocol, settings, endpoints):
            return why
    return ""


def to_joining(facts: Facts) -> Obstacle | None:
    """What the study's link refuses everyone for."""
    if facts.unreadable:
        return Obstacle(next(iter(facts.unreadable.values())), ["Design"])
    if not (why := refusal(facts.clearance.check_recruiting, facts.settings_of(facts.conditions), facts.find_endpoint)):
        return None
    names = {name for settings in facts.settings_of(facts.with_people) for name in settings.endpoint_names}
    lacking: dict[Heading, object] = {
        "Consent": not facts.consent_version,
        "Endpoint": names - facts.endpoints.keys(),
        "Approval": to_approval(facts),
    }
    return Obstacle(why, [name for name, is_lacking in lacking.items() if is_lacking])


def to_models(facts: Facts, conditions: Iterable[Condition]) -> Obstacle | None:
    """What is known to keep these conditions' agents from playing."""
    for condition in conditions:
        if why := facts.models[condition].refusal or facts.failed_check(condition):
            return Obstacle(why, ["Endpoint"])
    return None


def to_opening(facts: Facts) -> Obstacle | None:
    """The schedule may draw any condition with people, so each must be cleared as for the link, and playable."""
    return to_joining(facts) or to_models(facts, facts.with_people)


def to_starting(facts: Facts) -> str:
    """What the first open lobby would be refused for, with the design that it keeps."""
    if (lobby := facts.lobby) is None:
        return ""
    endpoints = {endpoint for endpoint in facts.endpoints.values() if endpoint.id in gate.endpoint_ids(lobby)}
    return refusal(lambda: facts.clearance.check_design(lobby.settings, endpoints))


def to_simulating(facts: Facts) -> Obstacle | None:
    """A sweep plays every condition, also those with seats for people."""
    if facts.unreadable:
        return to_joining(facts)
    sessions = len(facts.conditions) * facts.study.sessions_per_condition
    if why := refusal(sweeps.require_possible, Estimate(sessions, []), sweeps.Budget()):
        return Obstacle(why, [])
    return to_models(facts, facts.conditions)


def to_planned_tests(facts: Facts) -> str:
    conditions = [*facts.conditions, *facts.unreadable]
    study = conditions[0].study if conditions else facts.study  # That copy was read with its parts.
    return refusal(lambda: plan_of(plans.design_from(study, conditions, facts.plan)))
