"""The checks of the contract. Each takes a game's name, and raises AssertionError with what is wrong."""

import csv
import json
import re
import tempfile
from collections.abc import Callable
from functools import partial
from io import StringIO
from pathlib import Path

from django.core.management import call_command
from django.template import engines
from pydantic import JsonValue

from analysis.installed import analysis_of
from analysis.neutral import NeutralAnalysis
from commonground.contract.hiding import gives_no_agent_away
from commonground.contract.replay import require_closeness, require_replays
from commonground.contract.trial import SMALL, Example, examples_of, nobody, require, trial
from governance import erasure
from language import replies
from language.errors import InputError
from sessions import conversation_rows, game_packages
from sessions.engine.views import prompt_for
from sessions.game import GAMES, Move
from sessions.models import Seat, Session, Turn
from sessions.pages import BINDABLE, template_of
from studies.models import Participant
from studies.participants import wording
from studies.placeholders import PLACEHOLDER
from studies.schema import GameSettings, SettingsError, validate_settings

LIVE, Status, Step = Session.Purpose.LIVE, Turn.Status, Participant.Step


def reads_its_examples(name: str) -> None:
    game, examples = GAMES[name], examples_of(name)
    settings = validate_settings(name, SMALL | examples.settings)
    for example in examples.answers:
        views = [view | example.view for view in game.longest_views(settings) if example.is_for(view)]
        require(views, f"An example is for the role {example.role} in the step {example.step}, which never comes up.")
        for view in views:
            readings, turn = {}, game.made_up_turn(view)
            if example.form is not None:
                readings[f"The form {example.form}"] = partial(game.read_form, settings, turn, example.form)
            if example.reply is not None:
                readings[f"The reply {example.reply!r}"] = partial(game.read_reply, settings, view, example.reply)
            for what, read in readings.items():
                _require_reading(f"{what} in the step {turn.step!r}" if turn.step else what, read, example)
    for title, sample in game.sample_views(settings).items():
        prompt = prompt_for(game, settings, sample)
        left = PLACEHOLDER.findall(prompt.system + prompt.user)
        require(not left, f"In the prompt for {title!r}, {left} is not filled.")


def _require_reading(what: str, read: Callable[[], Move], example: Example) -> None:
    try:
        move = read()
    except (InputError, replies.Unreadable) as refusal:
        require(example.text is None, f"{what} is refused: {refusal}")
        return
    require(move.text == example.text, f"{what} is read as {move.text!r}, and not as {example.text!r}.")
    require(example.values.items() <= move.values.items(), f"{what} gives {move.values}, and not {example.values}.")


def _all_people(name: str) -> dict[str, JsonValue]:
    """Return the settings with which people hold every role."""
    return {"agents": 0, "agent_roles": []} if GAMES[name].has_steps else {}


def shows_its_pages(name: str) -> None:
    with trial(name, LIVE, **_all_people(name)) as played:
        for step in (Step.SCREENING, Step.INSTRUCTIONS, Step.LOBBY):
            played.page(Participant.objects.create(study=played.session.study, step=step, is_rehearsal=True))
        person = played.people[0].participant
        require('id="answer"' in (page := played.page(person)), "The game's page does not extend play/base.html.")
        for attribute in re.findall(r"\sdata-bind-([\w-]+)=", page):
            require(re.fullmatch(BINDABLE, attribute), f"The page binds {attribute}, and may bind only {BINDABLE}.")
        played.play()
        played.page(person)
        answered = played.session.turns.own().filter(status=Status.ANSWERED, seat__kind=Seat.Kind.HUMAN)
        for step_name, role in set(answered.exclude(step="").values_list("step", "role")) - played.forms_taken:
            raise AssertionError(f"No form was taken from {role or 'a player'} in {step_name!r}. Give an example.")


def shows_no_stale_setting(name: str) -> None:
    """The page is drawn once, so what an event can change has to reach it through the view."""
    game = GAMES[name]
    page, changeable = template_of(game, "play"), set(game.schema.changeable)
    source = engines["django"].engine.find_template(page)[0].source if page else ""  # type: ignore[attr-defined]
    texts = [text for each in game.lineage for text in wording.GROUPS.get(f"{each}_game", {}).values()]
    shown = {*re.findall(r"{{ *settings\.(\w+)", source), *PLACEHOLDER.findall(" ".join(texts))}
    require(
        not shown & changeable,
        f"An event can change {', '.join(sorted(shown & changeable))}, and the page would go on showing the first "
        "value. Put it in the view, and show it with data-text.",
    )


def plays_with_every_kind_of_seat(name: str, pacing: str) -> None:
    with trial(name, pacing=pacing) as played:
        played.play()
        turns, settings = played.session.turns.own(), played.session.settings
        done = turns.filter(status__in=[Status.ANSWERED, Status.SKIPPED, Status.PASSED]).exclude(settled_at=None)
        wanted = (settings.rounds - played.game.first_round + 1) * _players(name, settings)
        is_whole = done.values("seat", "round").distinct().count() == wanted
        require(is_whole and done.count() == turns.count(), f"Only {done.count()} turns were answered.")
    if played.game.has_conversation(settings) and pacing == "lockstep":
        with trial(name, Session.Purpose.SIMULATION, **_all_people(name)) as played:
            played.play(until=2)
            require(played.session.turns.messages().exists(), "No scripted player wrote, so nobody can rehearse.")


def _players(name: str, settings: GameSettings) -> int:
    return settings.seats + len(GAMES[name].added_seats(settings))


def survives_a_dropout(name: str, pacing: str) -> None:
    """One person falls silent and is replaced, while an agent fails every turn."""
    with trial(name, pacing=pacing, drop_after=1, replace_dropouts=True) as played:
        person, agent = played.people[0], played.session.seats.exclude(endpoint=None).earliest("id")
        played.play(lambda turn: turn.seat in (person, agent))
        _require_dropped(person, 1)


def keeps_no_absent_player(name: str) -> None:
    """A person of each role never answers. The limit is two, so that a move made in between would save them."""
    with trial(name, LIVE, drop_after=2, replace_dropouts=True, **_all_people(name)) as played:
        turns = played.session.turns.filter(seat__kind=Seat.Kind.HUMAN).select_related("seat").order_by("group", "id")
        absent: dict[str, Turn] = {}
        for turn in turns:  # each from a group of their own, where there are enough
            if turn.role not in absent or sum(each.group == absent[turn.role].group for each in absent.values()) > 1:
                absent[turn.role] = turn
        seats = [turn.seat for turn in absent.values()]
        played.play(lambda turn: turn.seat in seats)
        for seat in seats:
            _require_dropped(seat, 2)


def _require_dropped(silent: Seat, limit: int) -> None:
    """A silent seat may stay only if it was hardly ever asked, and nothing moved in its name."""
    silent.refresh_from_db()
    statuses = [status for _, status in set(silent.turns.values_list("round", "status"))]
    require(
        silent.departure == Seat.Departure.DROPPED
        or (statuses.count(Status.MISSED) < limit and Status.ANSWERED not in statuses),
        "A person who never answered was not dropped, and is owed the full fee. A move from `open` counts as theirs: "
        "give a seat that waits no turn, with `steps` or `skips`, and play no turn for one that is absent.",
    )


def survives_events(name: str, pacing: str) -> None:
    with trial(name, pacing=pacing, events=_events(name)) as played:
        played.play()
        for each in played.session.rounds.all():
            seats = _players(name, played.session.at(each.number).settings)
            require(each.players == seats, f"Round {each.number} had {each.players} players, and not {seats}.")
        if pacing == "flow":  # A replay is played in lockstep, so this source is the harder one.
            require_replays(played)


def _events(name: str) -> JsonValue:
    """The agents leave and more come, and a seat becomes committed, as far as the game's settings allow."""
    values = SMALL | examples_of(name).settings
    seats = int(str(values["seats"]))
    events: list[JsonValue] = []
    wanted: list[dict[str, JsonValue]] = [
        {"round": 2, "agents": 0, "temperature": 0.1},
        {"round": 3, "agents": seats},
        {"round": 4, "committed": 1},
    ]
    for event in wanted:
        try:
            validate_settings(name, {"agents": seats // 2} | values | {"events": [*events, event]})
            events.append(event)
        except SettingsError:
            continue
    return events


def erases_a_person(name: str, pacing: str) -> None:
    """A person is erased in the middle of a round in which they have answered."""
    with trial(name, LIVE, pacing=pacing) as played:
        played.play(until=2)
        seat = played.people[0]
        for turn, view, random in played.open_turns(Seat.Kind.HUMAN, nobody)[:1]:
            played.answer_as_person(turn, view, random)
            seat = turn.seat
        assert seat.participant
        erasure.erase(None, seat.participant)
        played.play()
        seat.refresh_from_db()
        rows: dict[str, list[Seat] | list[Turn]] = {"seat": [seat], "turn": list(seat.turns.all())}
        require(not seat.turns.exclude(text="").exists(), "An erased person's text is still stored.")
        for value in filter(lambda value: value.is_response, played.game.values):
            require(all(value.read(row) is None for row in rows[value.of]), f"{value.name!r} outlives an erasure.")


def can_be_replayed(name: str, pacing: str) -> None:
    """The source has an agent that fails every turn, and a person who falls silent and is replaced."""
    with trial(name, pacing=pacing, drop_after=1, replace_dropouts=True) as played:
        person, agent = played.people[0], played.session.seats.exclude(endpoint=None).earliest("id")
        played.play(lambda turn: turn.seat in (person, agent))
        require_replays(played)
        require_closeness(played)


def exports_and_analyses(name: str) -> None:
    with trial(name, LIVE, events=_events(name)) as played, tempfile.TemporaryDirectory() as scratch:
        played.play()
        package, printed = Path(scratch, "package"), StringIO()
        call_command("export", played.session.study.slug, out=package, xlsx=False, stdout=printed, stderr=printed)
        transcript = next(path for path in package.rglob("*turns*.csv") if "conversation" not in path.name)
        with transcript.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        turns, talks = played.session.turns.all(), played.game.has_conversation(played.session.settings)
        wanted = conversation_rows.with_a_row(turns, [played.game]) if talks else turns
        require(len(rows) == wanted.count(), "The export lacks turns.")
        for value in played.game.values:
            require(any(row[value.name] for row in rows), f"The column {value.name!r} is empty in every turn.")

        printed = StringIO()
        call_command("analyse", transcript, json=True, out=Path(scratch, "report"), stdout=printed, stderr=StringIO())
        [session] = json.loads(printed.getvalue())["sessions"].values()
        require(session["game"] == name, f"It was analysed as the {session['game']} game.")
        require(Path(scratch, "report", "report.html").exists(), "No report was written.")
        if name in game_packages.folders("analysis") | game_packages.folders("analysis.py"):
            require(not isinstance(analysis_of(name), NeutralAnalysis), " ".join(session["notes"]))


CHECKS: dict[str, Callable[[str], None]] = {
    "reads its examples": reads_its_examples,
    "shows its pages": shows_its_pages,
    "shows no stale setting": shows_no_stale_setting,
    **{
        f"{check.__name__.replace('_', ' ')}, in {pacing}": partial(check, pacing=pacing)
        for check in (
            plays_with_every_kind_of_seat,
            survives_a_dropout,
            survives_events,
            erases_a_person,
            can_be_replayed,
        )
        for pacing in ("lockstep", "flow")
    },
    "gives no agent away": gives_no_agent_away,
    "keeps no absent player": keeps_no_absent_player,
    "exports and analyses": exports_and_analyses,
}
