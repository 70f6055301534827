"""`analyse --json` on forty sessions against four. The target is a ratio of at most 11.

The forty are copies of the published four. Each copy's texts end in a word of its own, so no work can be shared.
"""

from typing import Any

from num2words import num2words

from benchmarks.analysis_runs import PUBLISHED_DATA, analyse_rows, published_turns, ratios


def run(data: str = PUBLISHED_DATA, copies: int = 10) -> dict[str, Any]:
    turns = published_turns(data)

    def cost_of(count: int) -> dict[str, float]:
        cost, result = analyse_rows(
            row | {"session": f"{row['session']}-{copy}", "text": row["text"] and f"{row['text']} {word}"}
            for copy, word in enumerate(map(num2words, range(count)))
            for row in turns
        )
        return cost | {"sessions": len(result["sessions"])}

    few, many = cost_of(1), cost_of(copies)
    return {"few": few, "many": many, **ratios(many, few)}
