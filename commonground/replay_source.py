"""What `replay` plays: a transcript as an imported study, with the settings and variants that a study file gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from analysis.models import TranscriptUpload
from analysis.reading.exclusions import Tables
from analysis.reading.layout import Layout
from analysis.report.parts import some
from analysis.site.imported_sessions import store_tables
from analysis.site.upload_checks import UnreadTranscript, read_upload
from language.errors import InputError
from sessions.models import Session
from sessions.replay.replays import Variant
from studies.design.creating import checked_settings, creating
from studies.design.game_settings import GameValues
from studies.design.study_file import StudyFile
from studies.models import Study
from studies.schema import SettingsError

OF_THE_TRANSCRIPT = {"seats", "agents"}
OF_THE_VARIANT = {"endpoint", "model", "other_models", "fallback_endpoint", "fallback_model"}


@dataclass(frozen=True)
class Source:
    """`conditions` are those of the study file that are compared, and `sessions` those of the transcript to replay."""

    transcript: Path
    mapping: Mapping[str, str]
    layout: Layout
    sessions: Sequence[str]
    study: StudyFile | None
    conditions: Sequence[str]
    models: Sequence[str]

    def content(self) -> bytes:
        try:
            return self.transcript.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.transcript}: {error.strerror}.") from None

    def tables(self) -> Tables:
        """Return the chosen sessions, which by default are all that are not marked as excluded."""
        upload = TranscriptUpload(transcript=self.content(), mapping=self.mapping, layout=self.layout.model_dump())
        try:
            turns = read_upload(upload).turns
        except UnreadTranscript as error:
            raise InputError(str(error)) from None
        known = list(dict.fromkeys(turns["session"]))
        if unknown := [name for name in self.sessions if name not in known]:
            raise InputError(f"The transcript has no session {unknown[0]!r}. Its sessions are: {some(known)}.")
        kept = turns[~turns["excluded"].astype(bool)]["session"] if "excluded" in turns else known
        if not (chosen := set(self.sessions or kept)):
            raise InputError("Every session of the transcript is marked as excluded. Name one with --session.")
        return Tables(turns[turns["session"].isin(chosen)], None, None)

    def compared(self, played: set[str]) -> dict[str, list[GameValues]]:
        """Return the conditions to compare. There are none if each session can have the settings of its own."""
        if not self.study:
            return {}
        games = self._games()
        if unknown := [name for name in self.conditions if name not in games]:
            raise InputError(f"The study file has no condition {unknown[0]!r}. Its conditions are: {some([*games])}.")
        if self.conditions:
            return {name: games[name] for name in self.conditions}
        if played <= games.keys():
            return {}
        if played & games.keys():
            raise InputError(
                f"The study file lacks the transcript's condition {min(played - games.keys())!r}. Choose sessions with "
                "--session, or the conditions whose settings all sessions get with --condition."
            )
        return games

    def _games(self) -> dict[str, list[GameValues]]:
        return {each["name"]: self.study.games_of(each) for each in self.study.conditions} if self.study else {}

    def imported(self, tables: Tables) -> Study:
        """Import the tables as a study, whose sessions have the study file's settings where there is one."""
        games = self._games()
        first = next(iter(self.compared(set(tables.turns["condition"])).values()), None)
        name = f"Replay of {self.transcript.name}"[:200]
        with creating(study := Study(name=name, slug=f"replay-{uuid4().hex}", origin=Study.Origin.IMPORTED)) as reveal:
            store_tables(study, tables)
            for session in study.sessions.all() if games else ():
                _give_settings(session, first or games[session.design["condition"]])
            return reveal(None)

    def variants(self, tables: Tables) -> list[Variant]:
        """Return a variant for each model and each compared condition, with the settings in which those differ."""
        played = list(dict.fromkeys(tables.turns["condition"]))
        compared = self.compared(set(played))
        if not compared and self.study:
            compared = {played[0]: self._games()[played[0]]}
        settings = {name: own[0].settings.model_dump(mode="json") for name, own in compared.items()} or {"": {}}
        base, models, variants = next(iter(settings.values())), list(dict.fromkeys(self.models)) or [""], []
        for name, values in settings.items():
            varied = values.keys() - OF_THE_TRANSCRIPT - OF_THE_VARIANT
            changes = {key: values[key] for key in sorted(varied) if values[key] != base.get(key)}
            for model in models:
                title = f"{name}, {model}" if len(models) > 1 else name
                named = (values.get("endpoint", ""), model or values.get("model", ""))
                variants.append(Variant(title * (len(settings) > 1), *named, changes))
        return variants


def _give_settings(session: Session, games: Sequence[GameValues]) -> None:
    """The file's settings replace the defaults and what the transcript suggests, but not who played."""
    name, shown = session.design["game"], session.design["settings"]
    alike = [each for each in games if each.game == name]
    if not (own := [each for each in alike if each.part == session.part] or alike):
        raise InputError(f"Session {session.name!r} is of the game {name!r}, which the study file does not play.")
    ignored = OF_THE_VARIANT | (OF_THE_TRANSCRIPT & shown.keys())
    values = shown | {key: cell for key, cell in own[0].values.items() if key not in ignored}
    values["rounds"] = max(values["rounds"], shown["rounds"])
    try:
        settings = checked_settings(session.study, name, values)
    except SettingsError as error:
        raise InputError(f"The study file's settings do not fit the session {session.name!r}. {error}") from None
    session.design |= {"settings": values, "embedder": settings.embedder}
    session.save(update_fields=["design"])
