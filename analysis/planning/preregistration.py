"""A draft of a preregistration, under AsPredicted's eight headings. What only the researcher knows is in brackets."""

from collections.abc import Iterator

from analysis.code_outcomes import HOW_CORRECTED, ONLY_DESCRIPTIVE, is_corrected
from analysis.design import AnalysisPlan, StudyDesign, plan_of
from analysis.offered_outcomes import planned_titles
from analysis.part_paths import CODES
from analysis.planning import whole_design
from analysis.planning.assumptions import Assumptions
from analysis.planning.needs import Needs
from analysis.planning.whole_design import Materials, plain
from analysis.planning.wording import headline, spread_in_words
from analysis.questions import HOW_MEASURED, answer_titles, changes_of, items_of
from analysis.report.parts import count, weighed


def draft(design: StudyDesign, needs: Needs, played: int | None = None, *, materials: Materials) -> str:
    """Markdown. `played` counts the study's real sessions, where that is known."""
    plan = plan_of(design)
    titles = planned_titles(design) | answer_titles(design.questions, plan.answer_changes)
    collected = "No, no data have been collected for this study yet."
    if played is None:
        collected = f"[Confirm:] {collected}"
    elif played:
        collected = f"{count(played, 'session')} of this study began before this draft. [Explain under Other.]"
    answers = {
        "Data collection": [collected],
        "Hypothesis": [
            "[State the question, and the direction that you expect of each effect.]",
            "\n".join(f"- {plain(test['name'])}: {plain(titles[test['outcome']])}" for test in needs["tests"]),
        ],
        "Dependent variable": [
            "Each is one value per session, computed from its transcript as Commonground's manual defines it.",
            "\n".join(f"- {plain(titles[outcome])} (`{outcome}`)" for outcome in plan.outcomes),
            *_answers(design, plan),
            *_codes(design, plan),
        ],
        "Conditions": [
            f"There are {len(design.conditions)} conditions, and each session plays one."
            if len(design.conditions) > 1
            else "There is one condition, which every session plays.",
            *whole_design.conditions(design, materials),
        ],
        "Analyses": [
            *_analyses(design, plan, needs),
            *[ONLY_DESCRIPTIVE] * any("descriptive" in test for test in needs["tests"]),
            *["The order of the parts is a factor of the exploratory tests. The planned tests pool all orders."]
            * any(part.is_counterbalanced for part in design.parts),
        ],
        "Outliers and exclusions": [
            " ".join(plan.exclude.sentences()) or "No rule leaves out a session or a person.",
            "No value is removed as an outlier. Sessions with scripted seats are rehearsals and do not count. A "
            "session in which a dependent variable is undefined is left out of the tests on it. [Add any reason for "
            "which you would exclude someone by hand.]",
            "If an amendment changes how a condition is played, its sessions of the earlier design are reported apart "
            "and are in no planned test.",
        ],
        "Sample size": list(_sample(needs)),
        "Other": [
            "All other measures and comparisons are exploratory."
            + (f" The frozen design has the SHA-256 {design.frozen_hash}." if design.frozen_hash else ""),
            *whole_design.materials_of(design, materials),
        ],
    }
    parts = ["\n\n".join([f"## {n}. {heading}", *said]) for n, (heading, said) in enumerate(answers.items(), 1)]
    return "\n\n".join([f"# Preregistration draft: {plain(design.name)}", *parts]) + "\n"


def _answers(design: StudyDesign, plan: AnalysisPlan) -> Iterator[str]:
    if any(key.endswith("group_size") and size for each in design.conditions for key, size in each.settings.items()):
        yield "Where a game is played in fixed groups, a session's value is the mean over its groups."
    if plan.part_contrasts:
        yield "\n".join(
            f"- `{name}` is `{after}` minus `{before}`, within each session."
            for name, (before, after) in plan.part_contrasts.items()
        )
    if plan.answer_outcomes:
        yield f"Those that begin with `answers` or `changes` come from private questions. {HOW_MEASURED}"
    if changes := changes_of(plan.answer_changes, items_of(design.questions)):
        yield "\n".join(
            f"- `{name}` is {plain(own.after.label)} (`{'.'.join(own.after.path)}`) minus {plain(own.before.label)} "
            f"(`{'.'.join(own.before.path)}`)."
            for name, own in changes.items()
        )


def _codes(design: StudyDesign, plan: AnalysisPlan) -> Iterator[str]:
    for code in design.codes:
        if any(outcome.startswith(f"{CODES}{code.key}.") for outcome in plan.outcomes):
            yield (
                f"For `{code.key}`, every text is model-labelled on the question “{plain(code.question)}” [Name the "
                f"model.] People label {count(code.sample, 'text')} of each session, drawn at random. Neither is told "
                "the condition or the author's kind, and the people do not see the model's label."
            )
    if any(map(is_corrected, plan.outcomes)):
        yield f"{HOW_CORRECTED} It is undefined in a session whose sample is not finished."


def _analyses(design: StudyDesign, plan: AnalysisPlan, needs: Needs) -> list[str]:
    holm = f"Holm's correction runs over the family of {count(len(needs['tests']), 'test')}."
    if len(design.conditions) == 1:
        return [
            "The session is the unit of inference. Each change is tested against zero with a two-sided one-sample t "
            f"test of the sessions' values, at {plan.alpha:g}. {holm} If a change does not vary between sessions, the "
            "test is an exact permutation test. Any other dependent variable is described and not tested."
        ]
    contrasts = design.planned_tests()
    return [
        "The session is the unit of inference. Each contrast is a weighted sum of condition means, tested on each "
        f"dependent variable with a two-sided t test and Welch-Satterthwaite errors, at {plan.alpha:g}. {holm}"
        + " Where runs share their starting draws, the test is on each run's own weighted sum."
        * any(test["blocked"] for test in needs["tests"]),
        "An unbalanced contrast (one that, with equal spreads, has under 70% of the pooled degrees of freedom) is "
        "also tested with the pooled variance, and gets the larger p value. If the dependent variable does not "
        "vary between the sessions of any condition, the test is an exact permutation test.",
        "\n".join(f"- {plain(name)}: {plain(weighed(design.names, each))}" for name, each in contrasts.items()),
        *["A contrast between parts is also tested against zero, as the unweighted mean of the conditions' means."]
        * any(map(plan.is_between_parts, plan.outcomes)),
    ]


def _sample(needs: Needs) -> Iterator[str]:
    """A study that is set to more sessions than it needs will run those."""
    held, costed = needs["sessions_as_designed"], needs["sessions_costed"]
    each = Assumptions.model_validate(needs["assumptions"]).sessions or max(held, costed)
    people = f" They seat {needs['seats_for_people'] // costed * each:,} people." if needs["people"] else ""
    differs = f" [The study is set to {held:,} per condition; change `sessions_per_condition`.]" if held != each else ""
    total = each * len(needs["conditions"])
    yield f"We will run {count(each, 'session')} per condition, {total:,} in all.{people}{differs}"
    yield headline(needs)
    yield "\n".join(
        dict.fromkeys(
            f"- `{test['outcome']}`: the smallest effect of interest is {test['effect']:g}, and the standard "
            f"deviation between sessions is taken as {spread_in_words(test)}."
            for test in needs["tests"]
        )
    )
