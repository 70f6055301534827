"""A study's steps in order, as one person may act on them, and the one that comes next."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from portal.admin.hub import Heading
from portal.guide import preparing, running
from portal.guide.facts import Facts
from portal.guide.step import State, Step
from portal.payments.steps import pay
from studies.access import Right
from studies.models import Study

PREPARING: dict[Heading, Callable[[Facts], Step]] = {
    "Design": preparing.design,
    "Questionnaires": preparing.questionnaires,
    "Consent": preparing.consent,
    "Endpoint": preparing.endpoint,
    "Plan": preparing.plan,
    "Rehearsal": preparing.rehearsal,
    "Approval": preparing.approval,
}
RUNNING: dict[Heading, Callable[[Facts], Step]] = {
    "Recruit": running.recruit,
    "Run": running.run,
    "Pay": pay,
    "Results": running.results,
}
STEPS = PREPARING | RUNNING
WHO = {
    None: "The site's administrator does this.",
    Right.MANAGE: "An owner does this.",
    Right.OVERSIGHT: "An owner can look into it.",
    Right.IDENTIFIERS: "It takes the right to see identifiers, and two-factor sign-in where that is required.",
}


@dataclass(frozen=True)
class Checklist:
    study: Study
    steps: dict[Heading, Step]
    next_name: Heading

    @property
    def next_step(self) -> Step:
        return self.steps[self.next_name]


def checklist(facts: Facts) -> Checklist:
    steps = {name: _for_reader(facts, step) for name, step in _steps(facts).items()}
    # With all the data in, an old check or a lapsed approval is still true, but blocks nothing.
    ahead = [name for name in steps if name in RUNNING or not running.has_all_data(facts)]
    pressing = [steps[name].waits_for or name for name in ahead if steps[name].is_pressing]
    to_do = [name for name in ahead if steps[name].is_open]
    return Checklist(facts.study, steps, [*pressing, *to_do, *reversed(steps)][0])


def _steps(facts: Facts) -> dict[Heading, Step]:
    if facts.study.origin == Study.Origin.IMPORTED:
        transcript = Step(State.DONE, "Read from a transcript, so nothing is played here.")
        return {"Design": transcript, "Plan": preparing.plan(facts), "Results": running.results(facts)}
    if not facts.conditions:
        waiting = Step(State.WAITING, "It waits for a game.")
        return dict.fromkeys(STEPS, waiting) | {"Design": preparing.design(facts)}
    return {name: work_out(facts) for name, work_out in STEPS.items()}


def _for_reader(facts: Facts, step: Step) -> Step:
    """An action that this person may not take gives way to who can."""
    if step.action is None or (step.action.right in facts.rights if step.action.right else facts.is_superuser):
        return step
    who = WHO.get(step.action.right, "An owner or an experimenter does this.")
    return replace(step, action=None, text=f"{step.text} {who}" if step.is_open else step.text)
