"""Conversations that are imported into the site are stored as messages, and come out as they went in."""

import csv
import io
import json

import pytest
from django.urls import reverse

from analysis.models import TranscriptUpload
from analysis.site import importing
from sessions import transcript
from sessions.engine import controls
from sessions.game import Move
from tests import needs
from tests.fixtures.conversation import say, stay
from tests.fixtures.play import submit
from tests.fixtures.records import asked

KEPT = ("round", "player", "kind", "text", "status", "step", "group", "role", "alias", "message", "seen", "seconds")


def imported(user, data):
    return importing.import_upload(
        user, TranscriptUpload.objects.create(user=user, name="n", slug="n", transcript=data)
    )


def exported(session):
    transcript.write_csv([session], file := io.StringIO(newline=""))
    return file.getvalue()


def cells(session, *values):
    rows = csv.DictReader(io.StringIO(exported(session)))
    return sorted([row[name] for name in (*KEPT, "hidden", "erased", "agent_share", *values)] for row in rows)


def test_an_exported_discussion_is_imported_as_it_was(make_session, clock, admin_user, admin_client):
    session = make_session(game="discussion", seats=4, agents=1, rounds=2, minutes=1, mediator="visible")
    ann, bob, gone, agent, mediator = session.seats.order_by("-kind", "role", "id")
    stay(clock, session, 3)
    say(ann, "Trams, I say")
    controls.hide_text(None, say(bob, "Rude", seen=1))
    asked(mediator, "answered", "Who else?", seen=2)
    controls.remove_player(None, gone)
    stay(clock, session, 60)
    say(ann, "NA", seen=3)
    stay(clock, session, 60)
    copy = imported(admin_user, exported(session).encode()).sessions.get()
    assert cells(copy, "topic") == cells(session, "topic")
    assert (copy.last_message, copy.turns.own().filter(seat__name=agent.name).count()) == (4, 1)
    assert "Trams, I say" in admin_client.get(reverse("admin:play_session_change", args=[copy.id])).text


def test_messages_numbered_from_zero_are_numbered_afresh(admin_user):
    data = b"game,message,player,text\ndiscussion,0,A,First\ndiscussion,5,B,Second\ndiscussion,99999999999,A,Third\n"
    messages = imported(admin_user, data).sessions.get().turns.messages().order_by("message")
    assert list(messages.values_list("message", "repeat", "text")) == [
        (1, 1, "First"),
        (2, 1, "Second"),
        (3, 2, "Third"),
    ]


@pytest.mark.slow
def test_published_discussions_are_stored_as_messages_and_measured_alike(admin_user, analyse_now):
    folder = needs.shared_data("deliberation")
    with (folder / "messages.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = [row for row in csv.reader(file) if row[1] in ("session", "g001", "g002")]
    csv.writer(file := io.StringIO(newline="")).writerows([header, *rows])
    study = imported(admin_user, file.getvalue().encode())
    stored = [
        (row["session"], str(row["message"]), row["player"]) for s in study.sessions.all() for row in transcript.rows(s)
    ]
    assert stored == [tuple(row[1:4]) for row in rows]
    expected = json.loads((folder / "expected.json").read_text())["sessions"]["g001"]["discussion"]
    found = analyse_now(study)["sessions"]["g001"]["discussion"]
    assert (found["messages"], found["words"]) == (expected["messages"], expected["words"])


def test_an_exported_reference_game_keeps_its_targets_and_its_silent_rounds(make_session, admin_user):
    session = make_session(game="reference", seats=2, rounds=3)
    for writers in (["director", "matcher"], [], ["director"]):
        own = {turn.role: turn for turn in session.turns.talking()}
        for role in writers:
            say(own[role].seat, f"Said by the {role}")
        submit(own["matcher"], Move("", values={"pick": own["matcher"].values["target_number"]}))
    copy = imported(admin_user, exported(session).encode()).sessions.get()
    values = ("repetition", "target", "correct")
    assert cells(copy, *values) == cells(session, *values)
    assert [(row[0], row[-1]) for row in cells(copy, *values)] == [(number, "1.0") for number in "1123"]
