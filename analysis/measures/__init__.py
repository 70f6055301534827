"""The measures, as pure functions of arrays.

`e` is always [player, round, dimension]: unit embeddings, NaN where a text is missing. `partners` is [player, round]:
the partner's row in `e`, or -1. An undefined value is NaN here; `analysis.summaries` turns it into null with a reason.
"""
