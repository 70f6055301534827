"""Coded texts: sentences for the first screen and the terminal, a section of the report, and its methods."""

from collections.abc import Iterator
from functools import partial

from analysis.code_outcomes import HOW_CORRECTED, ONLY_DESCRIPTIVE, measure_title
from analysis.coding.results import CodeSummary, ModelCheck
from analysis.figures.dots import dots
from analysis.labels import is_model_labelled
from analysis.part_paths import title_of
from analysis.report.inference import test_row
from analysis.report.parts import KINDS, Exhibit, Findings, ReportSection, Row, count, interval, number, slug
from analysis.report.terminal import text_table
from analysis.summaries import label_needs

ESTIMATES = {"corrected": "Corrected by people’s labels", "model": "Model-labelled (descriptive)"}
COMPARED = {"between_conditions": "between the conditions", "between_kinds": "between the kinds of author"}


def _codes(found: Findings) -> dict[str, CodeSummary]:
    return found.result.get("codes", {})


def _checks(found: Findings) -> Iterator[tuple[str, Row, ModelCheck]]:
    """For each code and model: the path of its agreement and errors, a row's first cells, and those numbers."""
    for key, code in _codes(found).items():
        others = ((f"codes.{key}.other_models.{name}", name, own) for name, own in code["other_models"].items())
        for path, model, own in ((f"codes.{key}", code["model"], code), *others):
            yield path, {"Code": title_of(key), "Model": model or "None"}, own


def sentences(found: Findings) -> list[Row]:
    """For each code that has labels: who labelled what, how well they agree, and how many labels the plan needs."""
    codes = {key: code for key, code in _codes(found).items() if code["model"] or code["agreement"]["coders"]}
    return [{"name": title_of(key), "text": " ".join(_about(found, code))} for key, code in codes.items()]


def _about(found: Findings, code: CodeSummary) -> Iterator[str]:
    agreed, texts = code["agreement"], count(code["texts"], "text")
    if code["model"]:
        yield f"Of {texts}, {code['model_labelled']:,} are model-labelled ({code['model']})."
    if code["sampled"]:
        yield f"People labelled a sample of {code['sampled']:,}{f' of {texts}' * (not code['model'])}."
    else:
        yield "Nothing is corrected, as people have labelled no random sample."
    if agreed["kappa"] is not None:
        yield f"On the {count(agreed['texts'], 'text')} that both labelled, kappa is {number(agreed['kappa'])}."
    if agreed["alpha"] is not None:
        yield f"Among the people, alpha is {number(agreed['alpha'])}."
    for name, words in COMPARED.items():
        test = code["errors"][name]  # type: ignore[literal-required]
        if test and test["p"] is not None and test["p"] <= found.design["alpha"]:
            p = "< 0.001" if test["p"] < 0.001 else f"= {test['p']:.3f}"
            yield f"The model’s error differs {words} (p {p}), so rely on the corrected values alone."
    if found.plan and code["labels_needed"]:
        yield label_needs.in_words(code["labels_needed"], found.plan.power)


def _means(found: Findings) -> list[Row]:
    """Of two options one says it all: the planned one, or else the second."""
    rows, planned = [], found.plan.outcomes if found.plan else []
    for key, code in _codes(found).items():
        options = code["options"]
        if len(options) == 2:
            named = [each for each in options if any(f"codes.{key}.{each}.{end}" in planned for end in ESTIMATES)]
            options = named or options[1:]
        rows += [
            {"measure": measure_title(key, option, is_scale=bool(code["scale"])), "condition": name, "estimate": title}
            | interval(mean)
            for option in options
            for name in found.conditions
            for end, title in ESTIMATES.items()
            if (mean := found.result["conditions"][name]["measures"][f"codes.{key}.{option}.{end}"])["n"]
        ]
    return rows


def printed(found: Findings) -> Iterator[str]:
    yield "\n".join(f"{each['name']}: {each['text']}" for each in sentences(found))
    table: dict[str, Row] = {}
    for row in _means(found):
        table.setdefault(f"{row['measure']}, in {row['condition']}", {})[row["estimate"]] = row["value"]
    if table:
        yield text_table(table)


def section(found: Findings) -> ReportSection:
    if not (codes := _codes(found)):
        return ReportSection("codes", "Coded texts", [])
    figure = Exhibit(
        "coded-shares",
        "What the model’s labels say, and the same corrected by people’s",
        "Each dot is a mean over sessions, with its 95% interval. The gap within a pair estimates the model’s bias. "
        "Where it differs between conditions, the model’s labels alone would show a false effect or hide a true one.",
        count(len(found.sessions), "session"),
        _means(found),
        partial(
            dots, row="condition", panel="measure", series="estimate", axis="Mean over sessions", share_scale=False
        ),
        found.session_reasons(*(f"codes.{key}" for key in codes)),
    )
    tables = [_agreement(found), *_confusions(found), _errors(found), _error_tests(found), _needs(found)]
    return ReportSection("codes", "Coded texts", [figure, *(table for table in tables if table.rows or table.reasons)])


def _sampled(found: Findings) -> str:
    return count(sum(code["agreement"]["texts"] for code in _codes(found).values()), "checked label")


def _agreement(found: Findings) -> Exhibit:
    columns = {"Texts that both labelled": "texts", "Kappa": "kappa", "People": "coders"}
    columns |= {"Texts that two labelled": "texts_with_two_coders", "Alpha": "alpha"}
    checks = list(_checks(found))
    return Exhibit(
        "code-agreement",
        "Agreement",
        "Cohen’s kappa sets the model-labelled texts against the people’s labels, and Krippendorff’s alpha the people "
        "against each other. Both are 1 for full agreement and 0 for chance. A text weighs 1 over its chance of being "
        "drawn.",
        _sampled(found),
        [cells | {title: dict(own["agreement"])[key] for title, key in columns.items()} for _, cells, own in checks],
        reasons=found.reasons(*(f"{path}.agreement" for path, _, _ in checks)),
    )


def _confusions(found: Findings) -> Iterator[Exhibit]:
    for path, cells, own in _checks(found):
        rows = [
            {"People’s label": label} | {f"Model-labelled “{other}”": share for other, share in shares.items()}
            for label, shares in (own["agreement"]["confusions"] or {}).items()
        ]
        title = f"Confusions: {cells['Code']}, by {cells['Model']}"
        reading = "Each cell is a weighted share of all texts. The model and the people agree along the diagonal."
        yield Exhibit(slug("confusions", path), title, reading, count(own["agreement"]["texts"], "text"), rows)


def _errors(found: Findings) -> Exhibit:
    rows = []
    for _, cells, own in _checks(found):
        errors = own["errors"]
        groups = {"All": errors["overall"]} | {f"In {name}": rate for name, rate in errors["by_condition"].items()}
        groups |= {f"By {title.lower()}": errors["by_kind"][kind] for kind, title in KINDS.items()}
        rows += [
            cells | {"Texts": name, "Sessions": rate["sessions"], "Checked": rate["texts"], "Error": rate["error"]}
            for name, rate in groups.items()
            if rate["texts"]
        ]
    reading = (
        "The error is the weighted share of model-labelled texts on which people chose otherwise. On a scale it is the "
        "mean distance between the two scores."
    )
    return Exhibit("code-errors", "The model’s error", reading, _sampled(found), rows)


def _error_tests(found: Findings) -> Exhibit:
    rows, paths = [], []
    for path, cells, own in _checks(found):
        for name in COMPARED if own["agreement"]["texts"] else ():
            paths.append(f"{path}.errors.{name}.p")
            if (test := own["errors"][name]) and test["p"] is not None:  # type: ignore[literal-required]
                rows.append(cells | test_row(test))
    reading = (
        f"Each session gives one value, and brackets are {100 * (1 - found.design['alpha']):g}% intervals. The kinds "
        "are compared within the sessions that have both. These tests rest on few labels, so a large p does not show "
        "that the model’s labels can stand alone. No p is corrected for the other tests."
    )
    title, n = "Does the model err more in one condition, or for one kind of author?", _sampled(found)
    return Exhibit("code-error-tests", title, reading, n, rows, reasons=found.reasons(*paths))


def _needs(found: Findings) -> Exhibit:
    titles = {test["outcome"]: test["title"] for test in found.planned}
    rows = [
        {"Outcome": titles[each["outcome"]], "Test": found.test_name(each["test"]), "Effect": each["effect"]}
        | {"Sessions per condition": each["sessions_per_condition"], "True spread": each["spread"]}
        | {"Labels now": each["sample"], "Spread now": each["spread_with_sample"]}
        | {"Labels needed": each["labels_per_session"] or "More sessions"}
        for code in _codes(found).values()
        for each in code["labels_needed"]
    ]
    reading = (
        "Labels are those that people give in each session. The true spread between sessions is the plan’s, or else is "
        "estimated here, and sampling the texts adds to it. Do not choose a larger sample by the p values."
    )
    return Exhibit("labels-needed", "Labels for the planned power", reading, count(len(rows), "test"), rows)


def methods(found: Findings) -> Iterator[str]:
    codes = _codes(found)
    for key, code in codes.items():
        answers = "on a scale from {:g} to {:g}".format(*code["scale"]) if code["scale"] else ""
        answers = answers or f"with the options {', '.join(f'“{each}”' for each in code['options'])}"
        model = f"{code['model_labelled']:,} were model-labelled ({code['model']}), and " * bool(code["model"])
        people = f"a random sample of {code['sampled']:,}" if code["sampled"] else "no random sample"
        yield (
            f"The code “{title_of(key)}” asked “{code['question']}” {answers}. Of {count(code['texts'], 'text')}, "
            f"{model}people labelled {people}."
        )
    if any(code["sampled"] for code in codes.values()):
        yield HOW_CORRECTED
    if any(code["agreement"]["coders"] for code in codes.values()):
        yield (
            "Agreement is Cohen's kappa between the model and the people, with quadratic weights on a scale, and "
            "Krippendorff's alpha among the people. A sampled text was weighted by 1 over its chance."
        )
    tests = [*found.planned, *found.result["findings"]["exploratory"]]
    if any(is_model_labelled(test["title"]) and test["p"] is not None for test in tests):
        yield ONLY_DESCRIPTIVE
