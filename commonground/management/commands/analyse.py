import json
import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from analysis.options import Options
from analysis.reading.layout import Layout
from commonground.flags import add_reading_flags, from_flags
from commonground.terminal import printable
from language.errors import InputError


class Command(BaseCommand):
    help = "Analyse a transcript (CSV, TSV, xlsx, JSON or JSON Lines) of any game. It needs no site."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="the transcript: a row per turn, with round, player and an answer")
        parser.add_argument("--ratings", type=Path, metavar="FILE", help="participants' ratings of their own rounds")
        parser.add_argument("--reflections", type=Path, metavar="FILE", help="their agreement and AI leadership")
        parser.add_argument(
            "--answers",
            action="append",
            default=[],
            type=Path,
            metavar="FILE",
            help="answers to questions: session, player, question and answer; may be repeated",
        )
        parser.add_argument(
            "--change",
            action="append",
            default=[],
            metavar="NAME=BEFORE,AFTER",
            help="the change between two questions of the answers, or between two parts' outcomes; may be repeated",
        )
        study = parser.add_mutually_exclusive_group()
        study.add_argument("--study", type=Path, metavar="FILE", help="its study file, for factors and planned tests")
        study.add_argument("--no-study", action="store_true", help="ignore a study file that came with the transcript")
        parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
        parser.add_argument("--out", type=Path, metavar="DIR", help="write report.html and results.json here")
        add_reading_flags(parser)
        parser.add_argument("--include-excluded", action="store_true", help="keep turns that are marked as excluded")
        parser.add_argument("--norms", type=Path, metavar="FILE", help="concreteness norms, with Word and Conc.M")
        judge = parser.add_argument_group(
            "judges", "Several are compared. The first model, or else file, gives the scores."
        )
        judge.add_argument("--judge", action="append", default=[], metavar="MODEL", help="a model to score the texts")
        judge.add_argument(
            "--judge-url",
            metavar="URL",
            help="its endpoint, with the key in COMMONGROUND_JUDGE_KEY (default: COMMONGROUND_LLM_URL)",
        )
        judge.add_argument(
            "--judge-scores", action="append", default=[], type=Path, metavar="FILE", help="scores by text"
        )
        coding = parser.add_argument_group("coding", "Each --judge labels every text, and people's labels correct it.")
        coding.add_argument("--codebook", type=Path, metavar="FILE", help="a TOML file with [[codes]]")
        coding.add_argument(
            "--labels",
            action="append",
            default=[],
            type=Path,
            metavar="FILE",
            help="session, message (or round and player), code, label, coder and any chance; may be repeated",
        )
        coding.add_argument(
            "--max-calls", type=int, metavar="N", help="the budget of calls to judges; 0 shows only the estimate"
        )
        group = parser.add_argument_group("options of the analysis")
        for name, option in Options.model_fields.items():
            default = "only with --out" if name == "clustering_range" else option.default
            about = f"{option.description} Default: {'none' if default == '' else default}.".replace("%", "%%")
            kind: dict[str, Any] = {"action": BooleanOptionalAction} if option.annotation is bool else {"metavar": "X"}
            also = ["--embedder"] if name == "embedding_model" else []
            group.add_argument(f"--{name.replace('_', '-')}", *also, help=about, **kind)

    def handle(self, file: Path, out: Path | None, **flags: Any) -> str:
        from analysis import files
        from analysis.report.opening import warnings
        from analysis.report.parts import Findings
        from analysis.report.summary import summary
        from analysis.site.design_files import answers_beside, file_beside, read_design, table_beside

        options = from_flags(Options, {"clustering_range": out is not None}, flags)
        sources = files.Files(
            file,
            flags["ratings"],
            flags["reflections"],
            flags["norms"],
            flags["judge_scores"],
            files.read_mapping(flags["column"]),
            flags["include_excluded"],
            layout=from_flags(Layout, {}, flags),
            answers=flags["answers"],
            answers_beside=answers_beside(file),
            waves=table_beside(file, "waves"),
            codebook=flags["codebook"],
            labels=flags["labels"],
            labels_beside=table_beside(file, "labels"),
            labels_out=out and out / "labels.csv",
            changes=files.read_changes(flags["change"]),
        )
        if sources.answers_beside and not sources.answers:
            self._tell(f"Note: The answers are those of {', '.join(path.name for path in sources.answers_beside)}.")
        if flags["study"]:
            sources.design = read_design(flags["study"])
        elif not flags["no_study"] and (beside := file_beside(file)):
            try:
                sources.design = read_design(beside)
                self._tell(f"Note: The design is that of {beside}.")
            except InputError as error:
                self._tell(f"Note: {beside} cannot be used, so no planned test is made. {error}")
        judges = _judges(flags["judge"], flags["judge_url"], options.judge_tokens, flags["max_calls"])
        if out:
            files.check_writable(out)
        # Whatever a library prints must not end up in the JSON.
        with redirect_stdout(sys.stderr):
            result = files.analyse_files(sources, options, judges, self._progress, self._tell)
            for note in result["notes"]:
                self._tell(f"Note: {note}")
            for warning in warnings(Findings(result)):
                if warning not in result["notes"]:
                    self._tell(f"Warning: {warning}")
            if out:
                report = files.write_report(result, file.name, out, self._progress)
                self._tell(f"The report is {report}")
        if flags["json"]:
            return json.dumps(result, allow_nan=False, indent=1)
        encoding = sys.stdout.encoding or "utf-8"
        return printable(summary(result)).encode(encoding, "replace").decode(encoding)

    def _tell(self, message: str) -> None:
        self.stderr.write(printable(message), str)

    def _progress(self, done: int, total: int, label: str) -> None:
        self._tell(f"[{done + 1}/{total}] {label}")


def _judges(models: list[str], url: str | None, max_tokens: int, budget: int | None) -> list[Any]:
    from analysis.coding.model_coder import CONCURRENCY, within_budget
    from analysis.judge import ModelJudge
    from language.cache import FolderCache
    from language.chat import Target, complete

    if url and not models:
        raise InputError("--judge-url needs --judge with the model's name.")
    if budget is not None and budget < 0:
        raise InputError("--max-calls must be 0 or more.")
    # The default endpoint's key goes to the default endpoint only.
    key = os.environ.get("COMMONGROUND_JUDGE_KEY" if url else "COMMONGROUND_LLM_KEY", "")
    most = "" if url else os.environ.get("COMMONGROUND_LLM_CONCURRENCY", "")
    concurrency = min(CONCURRENCY, int(most)) if most.isdecimal() and int(most) else CONCURRENCY
    url = url or os.environ.get("COMMONGROUND_LLM_URL", "")
    if models and not url.startswith(("http://", "https://")):
        raise InputError(
            "--judge needs the address of a model server, starting with http:// or https://: give --judge-url, or set "
            "COMMONGROUND_LLM_URL. The site's own local model is not used here. To analyse without a model, leave "
            "--judge out."
        )
    cache = FolderCache(settings.HOME / "judge-scores")
    send = complete if budget is None else within_budget(budget)
    return [
        ModelJudge(Target(url, model, key), cache=cache, complete=send, concurrency=concurrency, max_tokens=max_tokens)
        for model in models
    ]
