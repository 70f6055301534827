"""A replay's report, on the page of the analysis's report."""

from django.template import Context, Engine

from analysis.replay import prediction_report, rerun_report
from analysis.replay.results import PredictionResult, RerunResult
from analysis.report.page import TEMPLATES, show
from analysis.report.parts import count

Result = PredictionResult | RerunResult


def headline(result: Result) -> list[str]:
    """Return the opening sentences: whether each model beat the baselines, or where its reruns differ."""
    return list(prediction_report.sentences(result) if result["mode"] == "predict" else rerun_report.sentences(result))


def cautions(result: Result) -> list[str]:
    own = prediction_report.cautions(result) if result["mode"] == "predict" else rerun_report.cautions(result)
    return [*own, *result["replay"]["notes"]]


def render_report(result: Result, title: str) -> str:
    about, numbers = result["replay"], {"Figure": 0, "Table": 0}
    if result["mode"] == "predict":
        mode, exhibits, methods = "Prediction", prediction_report.exhibits(result), prediction_report.METHODS
    else:
        mode, exhibits, methods = "Rerun", rerun_report.exhibits(result), rerun_report.METHODS
    opening, *others = (show(exhibit, numbers) for exhibit in exhibits)
    context = {
        "title": title,
        "facts": [
            mode if about["from_round"] is None else f"{mode} from round {about['from_round']}",
            count(len(result["sessions"]), "session"),
            count(sum(map(len, about["seats"].values())), "chosen seat"),
        ],
        "sentences": headline(result),
        "opening": opening,
        "cautions": cautions(result),
        "exhibits": others,
        "methods": methods,
    }
    template = Engine(dirs=[str(TEMPLATES)]).get_template("analysis/replay.html")
    return template.render(Context(context, use_l10n=False, use_tz=False))
