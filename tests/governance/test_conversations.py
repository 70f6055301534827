"""The data of conversations: exported, filtered and erased, with or without the game's code."""

import csv
import io
import json

import pytest

from calls.models import ModelCall
from governance import erasure
from governance.normalise import telling_parts
from governance.package.columns import Level
from governance.package.exports import export_folder
from governance.package.table import Filter
from governance.package.tables.play import TURNS
from governance.personal_copy import personal_copy
from governance.retention import apply_retention
from governance.stored_data import erased_counts
from sessions import transcript
from sessions.engine import controls
from sessions.engine.conversation import lines
from sessions.game import GAMES, Move
from sessions.models import Turn
from studies.models import Participant
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit
from tests.fixtures.records import asked

SECRET = "I live at the old lighthouse"


@pytest.fixture
def talk(talk_games, make_session, clock, team, approve, consent_form):
    def start(game="chatting", **values):
        approve(team.study)
        consent_form(team.study)
        values = {"seats": 4, "agents": 1, "rounds": 1, "absent_seconds": 10**6} | values
        session = make_session(study=team.study, name="Talk", game=game, **values)
        Participant.objects.filter(seat__session=session).update(step="game", consented_at=session.started_at)
        return session, *session.seats.order_by("-kind", "id")

    return start


def rows_of(session, *columns):
    transcript.write_csv([session], file := io.StringIO(newline=""))
    return [tuple(row[name] for name in columns) for row in csv.DictReader(io.StringIO(file.getvalue()))]


def test_the_transcript_has_a_row_for_each_message_and_for_whoever_was_silent(talk, clock, monkeypatch):
    session, ann, bob, quiet, agent = talk()
    stay(clock, session, 5)
    say(ann, "Hello")
    asked(agent, "passed", seen=1)
    asked(agent, "cancelled", "Never released", seen=1)
    stay(clock, session, 7)
    controls.hide_text(None, say(bob, "Rude", seen=1))
    controls.announce(None, session, None, "Be kind")
    stay(clock, session, 60)
    aliases = {seat: GAMES["chatting"].alias(session, seat, "member") for seat in (ann, bob, quiet, agent)}
    silent = [(seat.name, aliases[seat], "", "", "", "", "passed", "False") for seat in (quiet, agent)]
    expected = [
        (ann.name, aliases[ann], "1", "0", "5.0", "Hello", "answered", "False"),
        (bob.name, aliases[bob], "2", "1", "12.0", "Rude", "answered", "True"),
        *sorted(silent),
    ]
    columns = ("player", "alias", "message", "seen", "seconds", "text", "status", "hidden")
    assert rows_of(session, *columns) == expected
    with monkeypatch.context() as uninstalled:
        uninstalled.delitem(GAMES, "chatting")
        assert rows_of(session, *columns) == expected


def test_messages_carry_their_authors_values_and_payoffs_add_up(talk, clock):
    session, *_ = talk("guessing", seats=2, agents=0, rounds=3)
    for number, (pick, writers) in enumerate([(1, ["director", "matcher", "matcher"]), (1, ["director"]), (2, [])], 1):
        own = {turn.role: turn for turn in session.turns.own().filter(round=number)}
        for role in writers:
            say(own[role].seat, "A word")
        submit(own["matcher"], Move("", values={"pick": pick}))
    *played, silent_round = rows_of(session, "round", "role", "message", "pick", "payoff")
    assert played == [
        ("1", "director", "1", "", "1.0"),
        ("1", "matcher", "2", "1", ""),
        ("1", "matcher", "3", "1", "1.0"),
        ("2", "director", "4", "", "1.0"),
        ("2", "matcher", "", "1", "1.0"),
    ]
    assert (silent_round[0], silent_round[2]) == ("3", "")
    columns = TURNS.columns_in(session.study, Level.PSEUDONYMISED)
    pages = [TURNS.page(session.study, columns, [Filter("message", "exact", number)], 0, 9) for number in (2, 3)]
    assert [page.rows[0]["payoff"] for page in pages] == [None, 1]


def test_an_aborted_conversation_keeps_its_messages_and_its_silent_members(talk):
    session, ann, *_ = talk()
    say(ann)
    assert rows_of(session, "message") == [("1",)]
    controls.abort(None, session, "A fire alarm")
    assert rows_of(session, "message", "status") == [("1", "answered"), *[("", "passed")] * 3]


@pytest.mark.slow
def test_the_package_holds_passes_and_announcements_and_deidentified_no_text(talk, clock, tmp_path, api):
    import frictionless

    session, ann, _, _, agent = talk()
    say(ann, SECRET)
    say(ann, SECRET)
    asked(agent, "passed", seen=2, reply=f"No comment on {SECRET}")
    asked(agent, "answered", "A lighthouse!", seen=2)
    controls.announce(None, session, 1, "No lighthouse talk")
    stay(clock, session, 60)
    for level in (Level.PSEUDONYMISED, Level.DEIDENTIFIED):
        export_folder(None, session.study, level, tmp_path / level, xlsx=True)
    assert frictionless.validate(tmp_path / "pseudonymised/datapackage.json").flatten(["type", "note"]) == []

    def read(path, *columns):
        with (tmp_path / "pseudonymised" / path).open(encoding="utf-8-sig", newline="") as file:
            return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]

    assert read("data/table-modelcalls_data.csv", "turn_status", "message") == [("passed", ""), ("answered", "3")]
    assert read("data/table-announcements_data.csv", "after_message", "text") == [("3", "No lighthouse talk")]
    counted = read("data/table-conversationturns_data.csv", "player", "status", "messages", "passes")
    assert {(ann.name, "passed", "2", "0"), (agent.name, "passed", "1", "1")} < set(counted)
    described = {column for table, column, label in read("codebook.csv", "table", "column", "label") if label}
    assert {"alias", "message", "seen", "repeat", "passes", "after_message"} <= described
    assert not any(b"lighthouse" in path.read_bytes() for path in (tmp_path / "deidentified").rglob("*.*"))
    page = api("analyst").get("/api/v1/studies/ours/turns/?message=3").json()
    assert (page["count"], page["results"][0]["text"], page["results"][0]["seen"]) == (1, "A lighthouse!", 2)
    assert api("analyst").get("/api/v1/studies/ours/announcements/").json()["count"] == 1


def test_erasure_reaches_messages_and_the_copies_of_those_who_had_seen_them(talk):
    session, ann, bob, agent, other = talk(agents=2)
    say(ann, "Hello")
    say(ann, f"Well. {SECRET}. It is cold here.")
    say(bob, "Hello", seen=2)
    kept = [
        asked(other, "answered", f"{SECRET}, in my dreams", seen=1),  # It had not seen the message.
        asked(agent, "answered", "Hello, well met", seen=3),
    ]
    copy = asked(agent, "answered", f"You say: {SECRET.upper()}?", seen=3)
    passed = asked(agent, "passed", seen=6, reply=json.dumps({"speak": False, "thought": SECRET}))
    typing = asked(agent, "typing", f"Again, {SECRET}", seen=6)
    paraphrase = asked(other, "typing", "So your home is by the sea", seen=6)
    for text in (f"Please do not write “{SECRET}”", "Hello, one minute is left"):
        controls.announce(None, session, None, text)
    ann.turns.own().update(draft="And my name is")
    assert [turn.get("message") for turn in personal_copy(None, ann.participant)["turns"]] == [None, 1, 2]
    revision = type(session).objects.get(id=session.id).revision

    erasure.withdraw(ann.participant)

    session.refresh_from_db()
    assert session.revision > revision
    assert [(line.number, line.text) for line in lines.of_session(session)] == [
        *((1, "[erased]"), (2, "[erased]"), (3, "Hello"), (4, kept[0].text), (5, kept[1].text), (6, "[erased]")),
        *((None, "[erased]"), (None, "Hello, one minute is left")),
    ]
    assert not ann.turns.exclude(text="", draft="").exists()
    unreleased = Turn.objects.filter(id__in=[typing.id, paraphrase.id])
    assert set(unreleased.values_list("status", "text", "message")) == {("cancelled", "", None)}
    erased_replies = ModelCall.objects.filter(reply=ModelCall.ERASED).values_list("turn", flat=True)
    assert set(erased_replies) == {copy.id, passed.id, typing.id}
    counts = erased_counts(session.study, session.study.participants.all())
    assert (counts["own_texts"], counts["copied_texts"]) == (2, 2)
    assert rows_of(session, "message", "erased")[:3] == [("1", "author"), ("2", "author"), ("3", "")]


def test_words_that_a_person_only_repeated_are_not_theirs(talk):
    session, ann, _, _, agent = talk()
    controls.announce(None, session, None, "Please come to a decision")
    asked(agent, "answered", "Buses should be free for all")
    say(ann, "Buses should be free for all. Please come to a decision", seen=1)
    asked(agent, "answered", "Yes, buses should be free for all", seen=2)
    erasure.erase(None, ann.participant)
    assert [line.number for line in lines.of_session(session) if line.text == "[erased]"] == [2]


def test_retention_erases_messages_and_their_copies_of_a_later_round(talk, clock, approve):
    session, ann, _, _, agent = talk(rounds=2)
    say(ann, SECRET)
    stay(clock, session, 60)
    asked(agent, "answered", f"Before, I heard: {SECRET}", seen=1)
    stay(clock, session, 60)
    approve(session.study, keep_responses_days=1)
    clock.skip(2 * 86400)
    apply_retention()
    assert list(session.turns.messages().values_list("text", "erased").order_by("id")) == [("", "author"), ("", "copy")]


@pytest.mark.parametrize(
    ("message", "parts"),
    [("I agree. Yes!", 0), ("好的", 0), ("我叫王小明", 1), ("555 0199", 1), ("Hi. My name is Ann Lee. Ok", 2)],
)
def test_only_words_that_tell_of_their_author_are_looked_for(message, parts):
    assert len(telling_parts(message)) == parts


def test_a_filter_on_a_value_finds_the_messages_of_its_rounds(make_session):
    session = make_session(game="reference", seats=2, rounds=2)
    for text in ("The first", "The second"):
        own = {turn.role: turn for turn in session.turns.talking()}
        say(own["director"].seat, text)
        say(own["matcher"].seat, "Yes")
        submit(own["matcher"], Move("", values={"pick": 1}))
    wanted = [Filter("target", "exact", own["director"].values["target"])]
    page = TURNS.page(session.study, TURNS.columns_in(session.study, Level.PSEUDONYMISED), wanted, 0, 9)
    assert [row["text"] for row in page.rows] == ["The second", "Yes"]
