"""The measures for a notebook: DataFrames in, with no site, database or settings."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from analysis import pipeline
from analysis.coding.built_in import Judge
from analysis.coding.codebook import Code, read_codes
from analysis.coding.model_labels import all_labels, model_labels
from analysis.inference.factors import factor_columns
from analysis.installed import analyses, analysis_of, game_of
from analysis.judge import ModelJudge, TableJudge
from analysis.options import Options
from analysis.questions import Changes, between_parts
from analysis.reading.answer_file import clean_answers
from analysis.reading.answering_players import matched
from analysis.reading.answers import clean_ratings, clean_reflections
from analysis.reading.codebook_file import read_codebook
from analysis.reading.columns import FIXED_GROUP
from analysis.reading.judge_scores import clean_judge_scores
from analysis.reading.labels import clean_labels
from analysis.reading.transcript import clean_transcript
from analysis.results import StudyResult
from analysis.summaries.session import SessionTurns
from analysis.summaries.stragglers import without_stragglers
from analysis.summaries.undefined import settle
from language.errors import InputError
from language.norms import norms_from_table
from language.validation_messages import validation_message

MEASURES: dict[str, Callable[[SessionTurns], object]] = {
    name: family for game in analyses().values() for name, family in game.families.items()
}
COLUMNS = ["session", "condition", "measure", "round", "value", "reason"]
Codebook = str | Path | Sequence[dict[str, object]]


def analyse(
    turns: pd.DataFrame,
    ratings: pd.DataFrame | None = None,
    reflections: pd.DataFrame | None = None,
    *,
    answers: pd.DataFrame | None = None,
    changes: Changes | None = None,
    judges: Sequence[Judge | pd.DataFrame] = (),
    norms: pd.DataFrame | None = None,
    codes: Codebook = (),
    labels: pd.DataFrame | None = None,
    **options: Any,
) -> StudyResult:
    """The whole result, as `analyse --json` prints it. A judge may be a table of scores; `options` are `Options`.

    `codes` is a codebook's file or a list of its tables. Each judge that is a model labels the texts by them.
    """
    chosen, codebook = _options(options), _codes(codes)
    if labels is not None and not codebook:
        raise InputError("`labels` needs the `codes` that they answer.")
    turns = clean_transcript(turns, factor_columns(chosen))
    contrasts = between_parts(changes or {})
    changes = {name: pair for name, pair in (changes or {}).items() if name not in contrasts}
    if changes and answers is None:
        raise InputError("`changes` needs the table of `answers`.")
    given = None
    if answers is not None:
        turns, given = matched(turns, replace(clean_answers([answers], turns), changes=changes))
    stored = None if labels is None else clean_labels(labels, turns, codebook)
    return pipeline.analyse(
        turns,
        None if ratings is None else clean_ratings(ratings, turns),
        None if reflections is None else clean_reflections(reflections, turns),
        chosen,
        judges=_judges(judges),
        norms=None if norms is None else norms_from_table(norms),
        answers=given,
        contrasts=contrasts,
        codes=codebook,
        labels=all_labels(model_labels(turns, codebook, judges), stored),
    )


def label(turns: pd.DataFrame, codes: Codebook, judge: ModelJudge) -> pd.DataFrame:
    """A model's label for each text and code, as a table that `analyse` takes among its `labels`."""
    if (labels := model_labels(clean_transcript(turns), _codes(codes), [judge])) is None or judge.failure:
        raise InputError(judge.failure or "Labelling needs one or more codes, and a judge that is a model.")
    return labels


def measure(
    turns: pd.DataFrame,
    name: str,
    *,
    judges: Sequence[Judge | pd.DataFrame] = (),
    norms: pd.DataFrame | None = None,
    **options: Any,
) -> pd.DataFrame:
    """One of `MEASURES`, or one key of another game's measures, as a long table with a row per session and number.

    `round` is filled for the values of a curve, and `reason` wherever `value` is NaN.
    """
    settings = (_options(options), _judges(judges), None if norms is None else norms_from_table(norms))
    rows = []
    names: dict[str, None] = {}
    turns = clean_transcript(turns)
    if turns.attrs.get("has_parts") or FIXED_GROUP in turns:
        raise InputError(
            "The transcript has parts or groups. Use `analyse`, or give the rows of one without those columns."
        )
    for session_name, session_turns in pipeline.split_sessions(turns).items():
        game = analysis_of(game_of(session_turns))
        played = without_stragglers(session_turns)[0] if game.plays_every_round else session_turns
        session = SessionTurns(played, *settings)
        if game.families:
            family = game.families.get(name) or MEASURES.get(name)
            measured = {name: family(session)} if family else {}
        else:
            measured = game.measure(session)
        names |= dict.fromkeys(MEASURES if game.families else measured)
        summary, reasons = settle(measured)
        for path, number, value in _numbers(summary.get(name, {}), name, session.rounds, game.curves):
            reason = reasons[path] if value is None else None
            rows.append((session_name, session_turns["condition"].iloc[0], path, number, value, reason))
    if name not in names:
        raise InputError(f"There is no measure {name!r}. The measures are: {', '.join(names)}.")
    return pd.DataFrame(rows, columns=COLUMNS).astype({"round": "Int64", "value": float})


def _numbers(
    value: Any, path: str, rounds: list[int], curves: Container[str]
) -> Iterator[tuple[str, int | None, float | None]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _numbers(item, f"{path}.{key}", rounds, curves)
    elif isinstance(value, list):
        if path in curves or path.endswith("by_round") and not isinstance(value[0], list):
            yield from ((path, number, item) for number, item in zip(rounds, value, strict=True))
    elif not isinstance(value, str):
        yield path, None, value


def _options(given: dict[str, Any]) -> Options:
    try:
        return Options(**given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"The option {problem['loc'][0]!r} cannot be used. {validation_message(problem)}") from None


def _codes(codes: Codebook) -> list[Code]:
    return read_codebook(Path(codes)) if isinstance(codes, str | Path) else read_codes(list(codes))


def _judges(judges: Sequence[Judge | pd.DataFrame]) -> list[Judge]:
    return [
        TableJudge(f"table {place}", clean_judge_scores(judge)) if isinstance(judge, pd.DataFrame) else judge
        for place, judge in enumerate(judges, start=1)
    ]
