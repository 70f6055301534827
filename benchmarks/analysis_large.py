"""`analyse --json` on one session of 240 players, with the clustering range. The target is under 6 GB.

Each seat replays a published player. Words are added until every text is distinct, which is the worst case.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from benchmarks.analysis_runs import PUBLISHED_DATA, Row, analyse_rows, published_turns


def _turns(published: list[Row], players: int) -> Iterator[Row]:
    draw = random.Random(0)
    words = [word for row in published for word in row["text"].split()]
    rounds = defaultdict(list)
    for row in sorted(published, key=lambda row: (row["session"], row["player"])):
        rounds[row["round"]].append(row)
    written = {""}
    for number, rows in rounds.items():
        order = draw.sample(range(players), players)
        for place, seat in enumerate(order):
            source = rows[seat % len(rows)]
            text = source["text"]
            while text in written:
                text = f"{text} {draw.choice(words)}".strip()
            written.add(text)
            partner = order[place ^ 1] if place ^ 1 < players else ""
            yield {"round": number, "player": seat, "kind": source["kind"], "partner": partner, "text": text}


def run(data: str = PUBLISHED_DATA, players: int = 240) -> dict[str, Any]:
    cost, result = analyse_rows(_turns(published_turns(data), players), "--clustering-range")
    (session,) = result["sessions"].values()
    limit = result["provenance"]["options"]["clustering_limit"]
    return {"players": players, "distinct_texts": session["texts"]["distinct"], "clustering_limit": limit, **cost}
