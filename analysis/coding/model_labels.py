"""Having models label a whole transcript, where there is no site and no queue."""

from collections.abc import Callable, Sequence
from itertools import groupby, product

import pandas as pd

from analysis.coding.codebook import MODEL, Code
from analysis.coding.model_coder import ModelCoder
from analysis.coding.texts import CodedText, texts_of, turn_rows
from analysis.reading.labels import joined_labels, labels_table
from analysis.report.parts import count
from language.prompt_size import estimate_tokens

Tell = Callable[[str], None]


def model_labels(
    turns: pd.DataFrame,
    codes: Sequence[Code],
    judges: Sequence[object],
    kept: pd.DataFrame | None = None,
    tell: Tell = lambda message: None,
) -> pd.DataFrame | None:
    """Return the labels of those judges that are models, after telling what they will cost.

    Only the texts of `kept` are labelled, in the context that they have in `turns`.
    """
    if not (codes and (coders := [judge for judge in judges if isinstance(judge, ModelCoder)])):
        return None
    wanted = {row.place for row in turn_rows(turns if kept is None else kept)}
    texts = {code.key: [text for text in texts_of(turns, code) if text.place in wanted] for code in codes}
    for coder in coders:
        requests = [request for code in codes for request in coder.uncached(code, texts[code.key])]
        tell(
            f"Estimate: {coder.name} needs {count(len(requests), 'call')} to label "
            f"{count(len(texts[codes[0].key]), 'text')} by {count(len(codes), 'code')}, with about "
            f"{sum(estimate_tokens(each.messages) for each in requests):,} tokens of prompts and at most "
            f"{sum(each.max_tokens or 0 for each in requests):,} of replies. Cached labels cost nothing."
        )
    return labels_table(
        row for coder, code in product(coders, codes) for row in _rows(coder, code, texts[code.key], tell)
    )


def _rows(coder: ModelCoder, code: Code, texts: Sequence[CodedText], tell: Tell) -> list[tuple[object, ...]]:
    """A model that had to stop gives no rows, since the texts that it reached are no sample. They stay in its cache."""
    rows: list[tuple[object, ...]] = []
    for session, group in groupby(texts, lambda text: text.session):
        tell(f"{coder.name} labels session {session} for {code.key}")
        labels = coder.label(code, own := list(group))
        if coder.failure and None in labels:
            return []
        given = zip(own, labels, strict=True)
        rows += [(*text.place, code.key, label, MODEL + coder.name, None) for text, label in given if label]
    return rows


def all_labels(fresh: pd.DataFrame | None, stored: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return one table. A model's fresh labels for a code come first, and replace those that a file has from it."""
    if fresh is None or stored is None:
        return stored if fresh is None else fresh
    replaced = list(set(zip(fresh["coder"], fresh["code"], strict=True)))
    return joined_labels([fresh, stored[~stored.set_index(["coder", "code"]).index.isin(replaced)]])
