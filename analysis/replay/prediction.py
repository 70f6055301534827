"""How close models came to the real moves, beside the two baselines."""

from itertools import combinations, product

import pandas as pd

from analysis.replay.results import About, Comparison, Predicted, PredictionResult, mean_difference
from analysis.summaries.session import in_order
from analysis.summaries.undefined import Undefined, explain, settle

BASELINES = {"repeat_own": "Repeating oneself", "copy_partner": "Copying the partner"}
TURN = ["scale", "session", "player", "round", "step", "message"]
NO_TURNS = "No turn has a prediction from every model, the player's own move before it, and a partner's."


def prediction_result(table: pd.DataFrame, about: About) -> PredictionResult:
    """Return the result for a table with a row for each variant and turn, as `sessions.replay.scoring` makes it."""
    variants = about["variants"]
    table = table.reindex(columns=[*TURN, "part", "variant", "model", *BASELINES])
    table = table.astype(dict.fromkeys(["model", *BASELINES], float))
    played = table[["scale", "part"]].fillna("").to_numpy()
    scales = [f"{scale} in the part “{part}”" if part else scale for scale, part in played]
    table = table.assign(scale=scales, step=table["step"].fillna(""), message=table["message"].astype(float).fillna(0))
    counted = _counted(table, len(variants))
    own, counts = (dict(list(rows.groupby(["session", "scale"], sort=False))) for rows in (table, counted))
    by_scale: dict[str, dict[str, Predicted[Undefined]]] = {name: {} for name in in_order(about["seats"])}
    for (name, scale), rows in own.items():
        by_scale.setdefault(name, {})[scale] = _scores(rows, counts.get((name, scale), counted[:0]), variants)
    sessions = {}
    for name, scored in by_scale.items():
        first = next(iter(scored.values()), None) or _scores(table[:0], counted[:0], variants)
        sessions[name] = first | {"scales": scored} if len(scored) > 1 else first
    comparisons = [_compare(str(scale), rows, variants) for scale, rows in counted.groupby("scale", sort=False)]
    result: PredictionResult
    result, reasons = settle({"mode": "predict", "replay": about, "sessions": sessions, "comparisons": comparisons})
    return result | {"undefined": reasons}


def _counted(table: pd.DataFrame, variants: int) -> pd.DataFrame:
    """Keep the turns that have both baselines and an answer from every variant."""
    whole = table.dropna(subset=["model", *BASELINES])
    return whole[whole.groupby(TURN)["variant"].transform("size") == variants]


def _scores(asked: pd.DataFrame, counted: pd.DataFrame, variants: list[str]) -> Predicted[Undefined]:
    means = counted.groupby("variant")["model"].mean().reindex(variants)
    answers = asked.groupby("variant")["model"].agg(["size", "count"]).reindex(variants, fill_value=0)
    scores: Predicted[Undefined] = {
        "prediction": {
            "model": means.iloc[0],
            "turns": len(counted) // len(variants),
            "repeat_own": counted["repeat_own"].mean(),
            "copy_partner": counted["copy_partner"].mean(),
        },
        "variants": {
            name: {"model": means[name], "asked": answers["size"][name], "answered": answers["count"][name]}
            for name in variants
        },
    }
    return explain(scores, NO_TURNS)


def _compare(scale: str, rows: pd.DataFrame, variants: list[str]) -> Comparison[Undefined]:
    """Each session counts once, or in a single session each player."""
    is_alone = rows["session"].nunique() == 1
    unit = "player" if is_alone else "session"
    models = rows.groupby([unit, "variant"])["model"].mean().unstack()
    baselines = rows.groupby(unit)[list(BASELINES)].mean()
    pairs = [(a, b, True) for a, b in product(variants, BASELINES)]
    pairs += [(a, b, False) for a, b in combinations(variants, 2)]
    lines = [(name, rows[rows["variant"] == name], "model") for name in variants]
    lines += [(title, rows, name) for name, title in BASELINES.items()]
    return {
        "scale": scale,
        "turns": len(rows) // len(variants),
        "over": "players" if is_alone else "sessions",
        "descriptive": is_alone,
        "differences": [
            {
                "variant": a,
                "against": b,
                "is_baseline": is_baseline,
                "descriptive": is_alone,
                **mean_difference(list(models[a] - (baselines if is_baseline else models)[b]), f"{unit}s"),
            }
            for a, b, is_baseline in pairs
        ],
        "by_round": [
            {"predictor": title, "round": int(number), "value": value}
            for title, own, column in lines
            for number, value in own.groupby(["round", "session"])[column].mean().groupby("round").mean().items()
        ],
    }
