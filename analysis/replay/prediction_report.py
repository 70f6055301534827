"""What the report says of a prediction."""

from collections.abc import Iterator
from functools import partial

from analysis.figures.curves import curves
from analysis.figures.dots import dots
from analysis.replay.prediction import BASELINES, NO_TURNS
from analysis.replay.results import Comparison, Difference, PredictionResult
from analysis.report.parts import Exhibit, Row, count, interval, number, slug

UNCLEAR = "could not be told from"
DESCRIPTIVE = (
    "The intervals are over the players of one session, who influence each other. They are descriptive, and no "
    "evidence about other groups."
)
METHODS = (
    "For each answered turn of the chosen seats after the first round, and each of their messages after the first, a "
    "model was given the view that the player had, and nothing later. Its move was scored by its closeness to the real "
    "one, and never entered the game. Two baselines were scored alike: repeating one's own move of the round before, "
    "and copying the partner's of that round, with the mean over several neighbours. In a conversation they are one's "
    "own last message and the last one by someone else. A turn counts only if it has both baselines and an answer from "
    "every model. Differences have 95% t intervals over the sessions' means, or in a single session over the players' "
    "means, with no correction for their number."
)


def _verdict(difference: Difference) -> str:
    low, high = difference["low"], difference["high"]
    if low is None or high is None:
        mean = difference["mean"] or 0
        return "scored above" if mean > 0 else "scored below" if mean < 0 else "scored the same as"
    return "beat" if low > 0 else "did worse than" if high < 0 else UNCLEAR


def sentences(result: PredictionResult) -> Iterator[str]:
    for compared in result["comparisons"]:
        for variant in result["replay"]["variants"]:
            own, partner = (d for d in compared["differences"] if d["variant"] == variant and d["is_baseline"])
            sizes = [f"{'+' * ((each['mean'] or 0) > 0)}{number(each['mean'])}" for each in (own, partner)]
            verdict = f"{_verdict(own)} repeating oneself and {_verdict(partner)} copying the partner"
            if _verdict(own) == _verdict(partner):
                both = "either baseline" if _verdict(own) == UNCLEAR else "both baselines"
                verdict = f"{_verdict(own)} {both}, repeating oneself and copying the partner"
            scale = compared["scale"][0].lower() + compared["scale"][1:]
            basis = "one session, so descriptive" if compared["descriptive"] else count(own["n"], "session")
            turns = count(compared["turns"], "turn")
            yield f"{variant} {verdict} ({' and '.join(sizes)} in {scale}; {turns}; {basis})."
    if not result["comparisons"]:
        yield f"Nothing could be scored. {NO_TURNS}"


def cautions(result: PredictionResult) -> Iterator[str]:
    scored = [own for each in result["sessions"].values() for own in each.get("scales", {"": each}).values()]
    for variant in result["replay"]["variants"]:
        asked, answered = (sum(each["variants"][variant][key] for each in scored) for key in ("asked", "answered"))
        if answered < asked:
            yield (
                f"{variant} gave no move in {asked - answered:,} of {count(asked, 'turn')}: it failed, chose silence "
                "or has yet to be asked. Those turns are left out for every model and both baselines."
            )


def _against(difference: Difference) -> str:
    return BASELINES[difference["against"]] if difference["is_baseline"] else difference["against"]


def _reasons(result: PredictionResult, path: str) -> list[str]:
    return list(dict.fromkeys(why for at, why in result["undefined"].items() if at.startswith(path)))


def _n(compared: Comparison) -> str:
    return f"{count(compared['turns'], 'turn')}, {count(compared['differences'][0]['n'], compared['over'][:-1])}"


def exhibits(result: PredictionResult) -> Iterator[Exhibit]:
    """The first is the opening figure."""
    for place, compared in enumerate(result["comparisons"]):
        scale, own = compared["scale"], compared["differences"]
        rows = [{"model": d["variant"], "baseline": _against(d), **interval(d)} for d in own if d["is_baseline"]]
        yield Exhibit(
            slug("against baselines", scale),
            "The model against the baselines",
            f"Right of the dashed line, the model came closer to the real moves than the baseline did. Bars are 95% "
            f"intervals over {compared['over']}.",
            _n(compared),
            rows,
            partial(dots, row="baseline", series="model", axis=f"{scale}: model minus baseline", reference=0),
            _reasons(result, f"comparisons.{place}."),
            DESCRIPTIVE * compared["descriptive"],
        )
        yield Exhibit(
            slug("differences", scale),
            "Differences",
            f"{scale}: the model's minus the other's, with a 95% interval. Each of the {compared['over']} counts once.",
            _n(compared),
            [
                {"Model": d["variant"], "Against": _against(d), "Difference": d["mean"]}
                | {"Difference low": d["low"], "Difference high": d["high"]}
                for d in own
            ],
        )
        if len({row["round"] for row in compared["by_round"]}) > 1:
            yield Exhibit(
                slug("by round", scale),
                "Closeness by round",
                "How close each model and baseline came to the real moves. Higher is closer.",
                _n(compared),
                list(compared["by_round"]),
                partial(curves, axis=scale, series="predictor"),
            )
    yield Exhibit(
        "sessions",
        "Scores by session",
        "The mean closeness to the real moves, on the turns that count. Higher is closer.",
        count(len(result["sessions"]), "session"),
        list(_session_rows(result)),
        reasons=_reasons(result, "sessions."),
    )


def _session_rows(result: PredictionResult) -> Iterator[Row]:
    for name, session in result["sessions"].items():
        for scale, own in session.get("scales", {"": session}).items():
            scores = own["prediction"]
            for variant, made in own["variants"].items():
                yield (
                    {"Session": name, **({"Scale": scale} if scale else {}), "Model": variant}
                    | {"Asked": made["asked"], "Answered": made["answered"], "Turns that count": scores["turns"]}
                    | {"The model's score": made["model"], BASELINES["repeat_own"]: scores["repeat_own"]}
                    | {BASELINES["copy_partner"]: scores["copy_partner"]}
                )
