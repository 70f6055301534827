"""Each session's `codes`, and the study's. Codes belong to the whole session, over all its parts and groups."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median_low
from typing import Self

import numpy as np
import pandas as pd

from analysis.code_outcomes import CodeOutcome, code_outcomes, code_titles, not_coded, options_of
from analysis.coding.codebook import Code
from analysis.coding.results import PlannedLabels
from analysis.design import AnalysisPlan
from analysis.measures.coding import corrected_mean, residual_variance
from analysis.measures.power import power_of
from analysis.part_paths import title_of
from analysis.report.parts import count, some
from analysis.results import SessionResult, StudyResult, number_at
from analysis.summaries.agreement import agreement, model_errors
from analysis.summaries.label_needs import label_needs, observed_noise, observed_spread
from analysis.summaries.labelled_texts import LabelledText, LabelledTexts, labelled_texts
from analysis.summaries.undefined import Tree, Undefined, merged, settle
from language.errors import InputError

NO_CODEBOOK = "No codebook was given to the analysis. Name its file with --codebook."
NO_TEXT = Undefined("The session has no text.")
NO_MODEL = Undefined("No model has labelled a text of this session.")
NO_SAMPLE = Undefined("People have labelled no sampled text of this session.")
NO_CHANCE = Undefined("The people's labels have no chance of being drawn, so they give agreement only.")
UNFINISHED = Undefined("The session's sample is not finished, so it gives agreement only.")


class CodeMeasures:
    """Adds the codes to a result. It refuses a planned outcome that the codebook does not offer."""

    def __init__(self, labelled: Sequence[LabelledTexts], plan: AnalysisPlan | None) -> None:
        self.labelled, self.plan = labelled, plan
        self.titles = code_titles(own.code for own in labelled)
        self.planned = plan.code_outcomes if plan else []
        for outcome in self.planned if labelled else ():
            if outcome not in self.titles:
                raise InputError(f"The plan does not fit the codebook. {not_coded(outcome, self.titles)}")

    @classmethod
    def of(
        cls, codes: Sequence[Code], labels: pd.DataFrame | None, turns: pd.DataFrame, plan: AnalysisPlan | None
    ) -> Self:
        """`turns` are without those of excluded players and sessions."""
        return cls([labelled_texts(code, turns, labels) for code in codes], plan)

    def added_to(self, session: SessionResult) -> SessionResult:
        more: Tree = {"codes": Undefined(NO_CODEBOOK)} if self.planned else {}
        if self.labelled:
            more = {"codes": {}, "coding": {}, "code_outcomes": self.titles}
        for own in self.labelled:
            texts, (first, *others) = own.sessions.get(session["name"], []), own.models or [""]
            more["codes"][own.code.key], variance = _estimates(own.code, texts, first)
            more["coding"][own.code.key] = {
                **_counts(texts, first),
                "residual_variance": variance,
                "other_models": {model: _estimates(own.code, texts, model)[0] for model in others},
            }
        settled, reasons = settle(more)
        return merged(session, settled | {"undefined": reasons})

    def completed(self, result: StudyResult) -> StudyResult:
        """Return the result with what crosses sessions under `codes`, and with the warnings about it."""
        if not self.labelled:
            return result | {"notes": result["notes"] + [NO_CODEBOOK] * bool(self.planned)}
        settled, reasons = settle({"codes": {own.code.key: self._across(own, result) for own in self.labelled}})
        notes = [f"{title_of(own.code.key)}: {note}" for own in self.labelled for note in _notes(own)]
        return merged(result, settled | {"undefined": reasons, "notes": result["notes"] + notes})

    def _across(self, own: LabelledTexts, result: StudyResult) -> Tree:
        sessions, alpha = list(result["sessions"].values()), result["findings"]["design"]["alpha"]
        first, *others = own.models or [""]

        def checked(model: str) -> Tree:
            return {"agreement": agreement(own, model), "errors": model_errors(own, model, sessions, alpha)}

        return {
            "question": own.code.question,
            "options": options_of(own.code),
            "scale": list(own.code.scale or ()),
            "model": first or Undefined("No model has labelled a text."),
            **_counts([text for texts in own.sessions.values() for text in texts], first),
            **checked(first),
            "other_models": {model: checked(model) for model in others},
            "labels_needed": [each for one in code_outcomes([own.code]) for each in self._needs(one, result)],
        }

    def _needs(self, outcome: CodeOutcome, result: StudyResult) -> Iterator[PlannedLabels]:
        """The labels that each planned test of the corrected value needs, with the sessions that it had."""
        plan, planned, sessions = self.plan, result["findings"]["planned"], list(result["sessions"].values())
        if not (plan and (effect := plan.effect_of(outcome.corrected))):
            return
        measured = [one for one in sessions if number_at(one, outcome.corrected) is not None]
        names = [each["name"] for each in result["findings"]["design"]["conditions"]]
        for test in (each for each in planned if each["outcome"] == outcome.corrected and each["p"] is not None):
            compared = [name for name, weight in zip(names, test["weights"], strict=False) if weight]
            size = min(sum(one["condition"] == name for one in sessions) for name in compared)
            between = plan.spread_of(outcome.corrected) or observed_spread(measured, outcome.corrected)
            sample = median_low(one["coding"][outcome.code.key]["sampled"] for one in measured)
            power_at = partial(
                power_of,
                test["weights"],
                effect,
                sessions=size,
                tests=len(planned),
                alpha=plan.alpha,
                blocked=test["blocked"],
            )
            noise, _ = observed_noise(measured, outcome.corrected)
            needs = label_needs(noise, between, sample, size, plan.power, power_at)
            if needs["labels_per_session"] is None:
                needs = merged(needs, {"labels_per_session": Undefined("Labelling every text would not be enough.")})
            yield {"outcome": outcome.corrected, "test": test["name"], "effect": effect, **needs}


def _counts(texts: Sequence[LabelledText], model: str) -> dict[str, int]:
    return {
        "texts": len(texts),
        "model_labelled": sum(model in text.models for text in texts),
        "drawn": sum(text.chance is not None for text in texts),
        "sampled": sum(bool(text.sample) for text in texts),
    }


def _why_uncorrected(texts: Sequence[LabelledText]) -> Undefined | None:
    if drawn := [text for text in texts if text.chance]:
        return None if all(text.sample for text in drawn) else UNFINISHED
    return NO_CHANCE if any(text.people for text in texts) else NO_SAMPLE if texts else NO_TEXT


def _estimates(code: Code, texts: Sequence[LabelledText], model: str) -> tuple[Tree, dict[str, float] | Undefined]:
    """Return a session's `model` and `corrected` for each option, and the variance of y - f among its texts."""
    options = options_of(code)
    none = np.zeros(len(options))
    f = np.array([text.models.get(model, none) for text in texts])
    alone: list[float | Undefined] = [NO_MODEL if texts else NO_TEXT] * len(options)
    if labelled := sum(model in text.models for text in texts):
        # A text without a label has none of the options, but it has no score of 0.
        alone = (f.sum(axis=0) / (labelled if code.scale else len(texts))).tolist()
    if why := _why_uncorrected(texts):
        return {option: {"model": own, "corrected": why} for option, own in zip(options, alone, strict=True)}, why
    sample = [text for text in texts if text.sample]
    residuals = np.array([np.mean(list(t.sample.values()), axis=0) - t.models.get(model, none) for t in sample])
    corrected = corrected_mean(f, residuals, np.array([text.chance for text in sample]))
    estimates = {option: {"model": alone[at], "corrected": corrected[at]} for at, option in enumerate(options)}
    return estimates, dict(zip(options, residual_variance(residuals), strict=True))


def _notes(own: LabelledTexts) -> Iterator[str]:
    texts = [text for each in own.sessions.values() for text in each]
    why = {name: _why_uncorrected(each) for name, each in own.sessions.items()}
    if own.models and (lacking := sum(own.models[0] not in text.models for text in texts)):
        effect = "its mean leaves them out" if own.code.scale else "its shares count them for no option"
        yield f"The model gave no label to {lacking:,} of {count(len(texts), 'text')}, and {effect}."
    if unfinished := [name for name, reason in why.items() if reason is UNFINISHED]:
        yield f"People have not finished the sample, so there is no corrected value yet in: {some(unfinished)}."
    elif NO_CHANCE in why.values():
        yield NO_CHANCE.reason + " If people labelled every text, give each the chance 1."
    elif own.models and all(why.values()):
        yield "No person has checked a sample of the texts, so all its values are model-labelled and descriptive."
    corrected = [text for name, each in own.sessions.items() if not why[name] for text in each]
    weights = np.array([text.weight for text in corrected if text.sample])
    # The weights of a random sample add up to the number of texts, give or take this standard error.
    if abs(weights.sum() - len(corrected)) > max(3 * math.sqrt(weights @ (weights - 1)), 0.5):
        yield (
            f"By their chances, the sampled texts stand for {weights.sum():,.0f} texts, but their sessions have "
            f"{len(corrected):,}. If labels are missing or the chances are wrong, the corrected values are biased."
        )
