"""Branches of imported transcripts: the views are what the players saw, or are refused with the reason."""

import csv
import io

import pytest

from analysis.models import TranscriptUpload
from analysis.site import importing
from commonground.contract.trial import trial
from language.errors import InputError
from sessions import transcript
from sessions.engine import clock, embedders
from sessions.engine.views import prompts_of, views_of
from sessions.game import Move
from sessions.replay.branching import branch
from sessions.seating.lifecycle import start_session
from studies.stimuli.figures import TANGRAMS
from tests import needs
from tests.sessions.replay.test_branching import replayed

PAIRS = "game,round,player,kind,partner,text,payoff\n"


@pytest.fixture
def imported(admin_user, make_condition):
    make_condition()  # for the default endpoint

    def make(text):
        upload = TranscriptUpload.objects.create(user=admin_user, name="n", slug="n", transcript=text.encode())
        return importing.import_upload(admin_user, upload).sessions.get()

    return make


def published(path, session, rounds=10**6):
    with needs.shared_data(path).open(newline="", encoding="utf-8") as file:
        rows = [r for r in csv.DictReader(file) if r["session"] == session and int(r.get("round", 1)) <= rounds]
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return rows, text.getvalue()


def pairs(*rounds):
    """Each round is its number, two players, and the pay that the file gives. Both say Q."""
    return PAIRS + "".join(
        f"naming,{n},{a},human,{b},Q,{pay}\n" for n, *two, pay in rounds for a, b in (two, two[::-1])
    )


def test_pay_that_a_file_has_stands_and_the_rest_is_worked_out(imported):
    source = imported(pairs((1, "a", "b", 7), (2, "a", "b", ""), (3, "a", "b", "")))
    [view] = views_of(source, [source.turns.get(round=3, seat__name="a")])
    assert not source.branches.exists()
    assert ([row["pay"] for row in view["history"]], view["total"]) == (["+7", "+100"], "107")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (pairs((1, "a", "b", ""), (3, "a", "b", "")), "has no round 2"),
        (PAIRS + "naming,1,a,human,,Q,\nnaming,1,b,human,,Q,\n", "names no partners"),
        (
            "game,round,message,player,role,text\nreference,1,1,a,director,Hi\nreference,2,2,b,director,Ho\n",
            "'matcher'",
        ),
    ],
    ids=["gap", "partners", "role"],
)
def test_a_file_without_what_the_players_saw_is_refused(imported, text, reason):
    with pytest.raises(InputError, match=reason):
        replayed(imported(text))


@pytest.mark.slow
def test_a_player_who_is_not_in_every_round_remembers_their_own(imported):
    rows, text = published("naming/turns.csv", "o1", rounds=30)
    again = replayed(imported(text))
    name = max((row["player"] for row in rows), key=[row["player"] for row in rows].count)
    turns = list(again.turns.filter(seat__name=name).order_by("round"))
    view = views_of(again, turns)[-1]
    said = {(row["round"], row["player"]): row["text"] for row in rows}
    met = [(row["text"], said[row["round"], row["partner"]]) for row in rows if row["player"] == name][:-1]
    assert len(met) >= 3
    assert [(row["own"], row["partner"]) for row in view["history"]] == met[-again.settings.memory :]
    assert (view["round"], int(view["total"])) == (len(turns), sum(100 if a == b else -50 for a, b in met))


@pytest.mark.slow
@pytest.mark.one_database
def test_a_published_player_sees_the_published_similarity(imported):
    rows, text = published("consensus/turns.csv", "agents-12", rounds=2)
    source = imported(text)
    [prompt] = prompts_of(source, [source.turns.get(round=2, seat__name="human_3")])
    assert rows[0]["text"] in prompt.user
    assert rows[1]["text"] in prompt.user
    assert f"similarity {float(rows[1]['recorded_similarity']):.2f}" in prompt.user


def test_a_chat_without_times_keeps_its_order_and_names(imported):
    rows, text = published("deliberation/messages.csv", "g001")
    source = imported(text)
    again = replayed(source)
    [view] = views_of(again, [again.turns.get(message=5)])
    assert [(line["speaker"], line["text"]) for line in view["messages"]] == [
        (r["player"], r["text"]) for r in rows[:4]
    ]
    assert {row["seconds"] for row in transcript.rows(again)} == {None}

    rerun = replayed(source, "Cat", run=2, answer=lambda turn: Move("By a model."), max_calls=3)
    said = list(rerun.turns.messages().order_by("message").values_list("seat__name", "text"))
    assert [each for each in said if each[0] != "Cat"] == [
        (r["player"], r["text"]) for r in rows if r["player"] != "Cat"
    ]
    assert {text for name, text in said if name == "Cat"} == {"By a model."}


@pytest.mark.slow
@pytest.mark.one_database
@pytest.mark.parametrize("game", ["opinion", "reference"])
def test_an_exported_session_is_replayed_with_its_own_draws(imported, game):
    with trial(game, "live", rounds=2, seats=4, agents=0 if game == "reference" else 2) as played:
        played.play()
    transcript.write_csv([played.session], file := io.StringIO(newline=""))
    source = imported(file.getvalue())
    again = replayed(source, **played.session.settings.model_dump(mode="json", include={"figures"}))

    def shown(session):
        turns = list(session.turns.own().order_by("round", "seat__name"))
        return [[view.get(key) for key in ("target", "total", "stance", "own")] for view in views_of(session, turns)]

    assert shown(again) == shown(played.session)
    if game == "reference":
        with pytest.raises(InputError, match="do not fit the settings"):
            shown(replayed(source, run=2, figures=sorted(TANGRAMS.keys() - {source.turns.first().values["target"]})))


@pytest.mark.slow
@pytest.mark.one_database
def test_pay_follows_the_similarity_that_the_players_were_shown(imported):
    rows = [f"{number},{a},{b},A fox.,0.5\n" for number in (1, 2) for a, b in ("ab", "ba")]
    source = imported("round,player,partner,text,recorded_similarity\n" + "".join(rows))
    [view] = views_of(source, [source.turns.get(round=2, seat__name="a")])
    assert (view["history"][0]["similarity"], view["history"][0]["pay"], view["total"]) == ("0.50", "+0.50", "0.50")
    rerun = replayed(source, "a", from_round=2, answer=lambda turn: Move("A fox."))
    assert [turn.payoff for turn in rerun.turns.order_by("round")] == pytest.approx([0.5, 0.5, 2, 2], abs=1e-4)


def test_a_view_has_the_aliases_of_its_time_and_never_its_own_message(imported):
    rows = ["1,1,a,Ann,0,One", "1,2,b,Bob,9,Two", "1,3,c,,2,Three", "2,4,a,Zoe,3,Four", "2,5,b,Bob,4,Five"]
    source = imported("game,round,message,player,alias,seen,text\n" + "".join(f"discussion,{row}\n" for row in rows))
    early, late = views_of(source, [source.turns.get(message=number) for number in (2, 5)])
    assert [(line["speaker"], line["text"]) for line in early["messages"]] == [("Ann", "One")]
    assert early["speakers"] == ["Ann", "Bob", "Player 1"]
    assert (late["messages"][-1]["speaker"], late["messages"][-1]["text"]) == ("Zoe", "Four")


def test_the_clock_leaves_a_branch_while_its_embedder_loads_and_when_another_session_is_due(imported, monkeypatch):
    source = imported(pairs(*((number, "a", "b", "") for number in range(1, 5))))
    again = start_session(None, branch(source, source.condition, None, 1))
    monkeypatch.setattr(clock, "TICK_SECONDS", 60)
    with monkeypatch.context() as patch:
        patch.setattr(embedders, "is_loading", lambda model: True)
        clock.tick()
    assert not again.rounds.exclude(settled_at=None).exists()
    with monkeypatch.context() as patch:
        patch.setattr(clock, "_all_due", lambda *_: {source.id})
        clock.tick()
    assert again.rounds.exclude(settled_at=None).count() == 1
    clock.tick()
    assert again.rounds.exclude(settled_at=None).count() == 4
