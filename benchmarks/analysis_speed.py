"""`analyse --ratings` on the published data, against loading sentence-transformers and embedding the texts once.

Each runs in a fresh process and is timed by the clock. The target is a ratio of at most 1.5. The models must be
downloaded already.
"""

import json
from pathlib import Path
from typing import Any

from benchmarks.analysis_runs import PUBLISHED_DATA, measure, published_turns, ratios

EMBED = (
    "import json, sys; from language.embedder import DEFAULT_MODEL, plain_model;"
    "plain_model(DEFAULT_MODEL).encode(json.load(sys.stdin), batch_size=64)"
)
WARM_UP = "import hdbscan, spacy, statsmodels; from language.embedder import load; load()"


def run(data: str = PUBLISHED_DATA) -> dict[str, Any]:
    texts = sorted({row["text"] for row in published_turns(data)} - {""})
    # Once unmeasured, so that neither side pays for reading the libraries from a cold disk, or for exporting the model.
    measure("-c", WARM_UP)
    measure("-c", EMBED, stdin='["a figure"]')
    embedding, _ = measure("-c", EMBED, stdin=json.dumps(texts))
    turns, ratings = (str(Path(data, name).resolve()) for name in ("turns.csv", "ratings.csv"))
    analysis, _ = measure("manage.py", "analyse", turns, "--ratings", ratings, "--json")
    return {"distinct_texts": len(texts), "embedding": embedding, "analysis": analysis, **ratios(analysis, embedding)}
