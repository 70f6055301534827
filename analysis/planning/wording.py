"""A study's needs in words, for the terminal, the page and the preregistration."""

from collections.abc import Sequence

from analysis.labels import MODEL_LABELLED
from analysis.planning.assumptions import Assumptions
from analysis.planning.needs import Needs, TestNeeds
from analysis.report.parts import count
from analysis.summaries import label_needs


def headline(needs: Needs) -> str:
    tests = len(needs["tests"])
    said = (
        f"{count(needs['sessions_per_condition'], 'session')} per condition give "
        f"{f'each of the {tests} planned tests' if tests > 1 else 'the planned test'} at least "
        f"{100 * needs['power']:g}% power at a two-sided level of {needs['alpha']:g}"
    ) + (", after Holm's correction." if tests > 1 else ".")
    if upper := needs["sessions_at_upper_limit"]:
        said += f" At the upper 80% limit of the pilot's spread it takes {upper:,}."
    if labels := [test["labels"] for test in needs["tests"] if "labels" in test]:
        said += f" {label_needs.in_words(labels, needs['power'])}"
    return said


def spread_in_words(test: TestNeeds) -> str:
    pilot = f" from {test['pilot_sessions']} pilot sessions (upper 80% limit {test['spread_upper'] or 0:.3g})"
    said = f"{test['spread']:.3g}{pilot if test['pilot_sessions'] else ''}"
    if own := test.get("labels"):
        said += f", or {own['spread_with_sample']:.3g} with {count(own['sample'], 'label')} from people in a session"
    return said


def lines(needs: Needs) -> list[tuple[str, str, str]]:
    """Each need, its amount, and what that rests on."""
    money, hours, assumed = needs["money"], needs["hours"], Assumptions.model_validate(needs["assumptions"])

    def amount(value: float | None) -> str:
        return "unknown" if value is None else f"{value:,.2f} {needs['currency']}".strip()

    def span(values: Sequence[float], digits: int) -> str:
        return " to ".join(dict.fromkeys(f"{value:,.{digits}f}" for value in values))

    each = f"{needs['sessions_costed']:,} in each of {len(needs['conditions'])} conditions"
    each = each if len(needs["conditions"]) > 1 else "of the one condition"
    rows = [("Sessions", f"{needs['sessions']:,}", each)]
    if needs["people"]:
        seats = (
            f"for {needs['seats_for_people']:,} seats, with {assumed.no_shows:.0%} no-shows, "
            f"{assumed.screened_out:.0%} screened out and a {assumed.fill_chance:.0%} chance of a full session"
        )
        bonus = "the highest bonus" if assumed.bonus is None else f"a mean bonus of {assumed.bonus:,.2f}"
        pace = f"{assumed.round_seconds:g} seconds" if assumed.round_seconds else "the advised time"
        minutes = f"{span(needs['minutes'], 0)} minutes each: {pace} a round, and {assumed.other_minutes:g} more"
        rate = f"{span(needs['hourly_rate'], 2)} {needs['currency']}".strip() if needs["hourly_rate"] else "unknown"
        rows += [
            ("People to recruit", f"{needs['people']:,}", seats),
            ("Pay", amount(money["pay"]), f"base fees, {bonus}, and waiting and screening pay"),
            ("Platform fees", amount(money["fees"]), f"{assumed.platform_fee:.1%} of the pay"),
            ("Hourly rate", rate, f"from the lowest base fee alone to the best pay with {bonus}"),
            ("Hours with people", f"{hours['live']:,.1f}", f"one session at a time; {minutes}"),
        ]
    if needs["model_calls"]:
        tokens = f"about {needs['prompt_tokens']:,} prompt and {needs['reply_tokens']:,} reply tokens"
        rows += [
            ("Model calls", f"{needs['model_calls']:,}", "before retries"),
            ("Model cost", amount(money["models"]), f"{tokens}, with no retries"),
        ]
    if hours["unattended"]:
        rows.append(("Hours unattended", f"{hours['unattended']:,.1f}", f"{assumed.call_seconds:g} seconds a call"))
    unpriced = money["models"] is None and needs["cost"] is not None
    return [*rows, ("Cost", amount(needs["cost"]), "without the model calls" if unpriced else "in all")]


def as_text(needs: Needs) -> str:
    tests = [
        f"  {test['name']}, on {test['outcome']}: {test['sessions_per_condition']:,} sessions for an effect of "
        f"{test['effect']:g} and a spread of {spread_in_words(test)}" + f" {MODEL_LABELLED}" * ("descriptive" in test)
        for test in needs["tests"]
    ]
    amounts = [f"{label + ':':<19}{value} ({basis})" for label, value, basis in lines(needs)]
    return "\n".join([headline(needs), *tests, "", *amounts, "", *(f"Note: {note}" for note in needs["notes"])]).strip()
