"""The records of a study with parts: exports, exclusions, erasure, and changing parts that have data."""

import io
import json
from random import Random

import pytest
from django.core.management import call_command
from django.utils import timezone

from calls.models import ModelCall
from governance import deleting, erasure, exclusions
from governance.ethics import ethics_report
from governance.package.columns import Level
from governance.package.exports import export_folder
from governance.package.table import Filter
from governance.package.tables import people, play
from governance.personal_copy import personal_copy
from language.errors import InputError
from questionnaires.models import Answer, Interview, Question
from sessions import transcript
from sessions.models import Seat, Session, Turn
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from studies.design import approval, parts
from studies.design.study_file import dump_study
from studies.models import Endpoint, Part, Participant, Study
from studies.parts import parts_of
from studies.signals import endpoint_renamed
from tests.governance.test_erasure import MARKER, SAID, fields_holding

ONE, TWO, THREE = ({"name": name, "game": "opinion", "rounds": 1} for name in ("one", "two", "three"))
NAMES = {"name": "names", "game": "naming", "rounds": 1}
VIEWS = {"name": "views", "agents": True, "questions": [{"key": "why", "kind": "text", "text": "Why?"}]}


def started(condition, purpose="live"):
    size = condition.settings.humans
    players = [Participant.objects.create(study=condition.study, step="game") for _ in range(size)]
    return list(start_session(None, open_session(None, condition, purpose), players).games), players


@pytest.fixture
def play_game(play_round):
    def play(game, text="A fox that sits."):
        games.begin(game)
        game.refresh_from_db()
        while game.status == "running":
            play_round(game, text, 1 if game.design["game"] == "opinion" else None)

    return play


@pytest.fixture
def played(make_parts, play_game):
    """A session of four people that has played `one` in two groups and then `names`, with an answer of each."""
    rows, players = started(make_parts(ONE | {"group_size": 2}, VIEWS, NAMES))
    play_game(rows[0])
    play_game(rows[1], "Q")
    for person in players:
        Answer.objects.create(participant=person, question=Question.objects.get(), text="Because.")
    return rows, players


def test_the_transcript_names_each_rows_part_and_group(played, read_csv):
    transcript.write_csv(played[0], file := io.StringIO(newline=""))
    rows = read_csv(file.getvalue().encode())
    assert {(row["part"], row["part_number"], row["group"], row["group_size"]) for row in rows} == {
        ("one", "1", "1", "2"),
        ("one", "1", "2", "2"),
        ("names", "3", "", ""),
    }
    assert len({(row["session"], row["player"], row["participant"]) for row in rows}) == 4


def test_a_person_has_one_row_and_a_filter_finds_a_part(played):
    study = played[0][0].study

    def rows(table, *filters):
        return list(table.rows(study, table.columns_in(study, Level.PSEUDONYMISED), filters))

    assert sorted(row["player"] for row in rows(people.PARTICIPANTS)) == ["P1", "P2", "P3", "P4"]
    answers = rows(people.ANSWERS, Filter("stage", "exact", "views"))
    assert [(row["stage"], row["part"]) for row in answers] == [("views", "views")] * 4
    assert [(row["part"], row["order"], row["design_version"]) for row in rows(play.SESSIONS)] == [
        (name, ["one", "views", "names"], 1) for name in ("one", "names")
    ]
    assert len(rows(play.TURNS, Filter("part", "exact", "one"), Filter("group", "exact", 2))) == 4
    own = personal_copy(None, played[1][0])
    assert [each["part"] for each in own["seats"] + own["turns"]] == ["one", "names", "one", "one", "names"]


@pytest.mark.slow
def test_frictionless_accepts_the_keys_of_a_package_with_parts(played, tmp_path):
    import frictionless

    counts = export_folder(None, played[0][0].study, Level.PSEUDONYMISED, tmp_path, xlsx=True)
    assert [counts[name] for name in ("parts", "conditions", "sessions", "seats", "participants")] == [3, 2, 2, 8, 4]
    report = frictionless.validate(str(tmp_path / "datapackage.json"))
    assert report.valid, report.flatten(["type", "message"])
    assert "stage = views, question = why" in (tmp_path / "codebook.csv").read_text(encoding="utf-8")
    assert [each["part"] for each in json.loads((tmp_path / "design/sessions.json").read_bytes())] == ["one", "names"]


@pytest.mark.slow
def test_the_export_command_counts_sessions_and_not_their_games(played, tmp_path, capsys):
    study = played[0][0].study
    call_command("export", study.slug, out=tmp_path, xlsx=False)
    names = set(Session.objects.values_list("name", flat=True))
    assert len(names) < Session.objects.count()
    assert f"with sessions: {len(names)};" in capsys.readouterr().out


def test_an_exclusion_holds_in_every_game_and_is_reported_once(played):
    (one, names), _ = played
    exclusions.exclude(None, names.seats.get(name="P1"), "Asleep.")
    exclusions.exclude(None, names, "A fire drill.")
    assert Seat.objects.exclude(excluded_at=None).count() == Session.objects.exclude(excluded_at=None).count() == 2
    report = ethics_report(one.study)
    assert [row["reason"] for row in report["exclusions"]] == ["A fire drill.", "Asleep."]
    assert (report["flow"]["played"], report["sessions"]) == (4, [{"status": "finished", "end_reason": "", "count": 1}])
    exclusions.include(None, one)
    assert not Session.objects.exclude(excluded_at=None).exists()


@pytest.mark.parametrize("remembers", [True, False])
def test_an_agent_that_remembers_can_copy_in_a_later_game(make_parts, play_game, remembers):
    (one, two), (person,) = started(make_parts(ONE, TWO, seats=2, agents=1, remember_parts=remembers))
    play_game(one, lambda turn: SAID if turn.seat.participant else "A bird in flight.")
    play_game(two, lambda turn: "A bird in flight." if turn.seat.participant else SAID)
    erasure.erase(None, person)
    assert set(two.turns.filter(seat__kind="agent").values_list("text", flat=True)) == {"" if remembers else SAID}


def test_a_choice_is_no_copy_of_a_short_text_in_an_earlier_game(make_parts, play_game):
    (one, names), (person,) = started(make_parts(ONE, NAMES, seats=2, agents=1, remember_parts=True))
    play_game(one, lambda turn: "Q" if turn.seat.participant else "A bird in flight.")
    play_game(names, "Q")
    erasure.erase(None, person)
    assert names.turns.get(seat__kind="agent").text == "Q"


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))])
def test_no_field_holds_the_person_whenever_they_are_erased(make_parts, play_round, leave_traces, seed):
    """The person writes the marker in some round. From then on every agent repeats it, wherever it can write."""
    random = Random(seed)
    pacing = random.choice(["lockstep", "flow"])
    settings = {"agents": 2, "remember_parts": True, "replace_dropouts": random.random() < 0.5, "pacing": pacing}
    rows, (person, other) = started(make_parts(ONE, TWO, VIEWS, THREE, **settings))
    written, last = random.choice([(0, 5), (0, 3), (1, 4), (2, 3), (0, 1), (2, 5)] if seed else [(0, 3)])

    def text(turn, moment):
        is_copy = turn.seat.kind == "agent" and written < moment <= last
        if is_copy:
            ModelCall.objects.create(turn=turn, reply=SAID, detail=SAID)
        return SAID if is_copy or (turn.seat.participant == person and moment == written) else f"Fox {turn.id}."

    for moment in range(6):  # Each game has an opening round and one more.
        games.begin(game := rows[moment // 2])
        play_round(game, lambda turn, moment=moment: text(turn, moment), 1)
        for seat in game.seats.filter(kind="agent") if moment == 3 <= last else ():
            question = Question.objects.get(key="why")
            asked, _ = Interview.objects.get_or_create(seat=seat, questionnaire=question.questionnaire, round=1)
            asked.calls.create(reply=SAID)
            seat.answers.create(question=question, text=SAID)
        Interview.objects.update(status=Interview.Status.values[-1])
        if moment == last:
            leave_traces(person, MARKER, "an id")
            assert "play.Turn.text" in fields_holding(MARKER)
            erasure.withdraw(person)
            assert fields_holding(MARKER) == set()
    assert fields_holding(MARKER) == set() and set(rows[0].games.values_list("status", flat=True)) == {"finished"}
    assert Turn.objects.filter(seat__participant=other, text__startswith="Fox").count() == 6
    assert person.seats.filter(departure="withdrawn").count() == (last < 5)


def test_parts_stay_as_they_are_while_they_are_played_and_once_they_have_data(make_parts, play_game):
    condition = make_parts(ONE, VIEWS, TWO)
    (one, two), _ = started(condition)
    study, views = condition.study, Part.objects.get(name="views")
    with pytest.raises(InputError, match="until the session .* has ended"):
        parts.move_part(views, 0)
    parts.add_part(study, Part(kind="page", title="Later", after_days=3))
    play_game(one)
    play_game(two)
    parts.move_part(views, 0)
    with pytest.raises(InputError, match="“Views” cannot be removed"):
        parts.remove_part(views)
    with pytest.raises(InputError, match="has data under its name"):
        parts.rename_part(Part.objects.get(name="two"), "second")
    assert [part.name for part in parts_of(study)] == ["views", "one", "two", "later"]


def test_no_part_leaves_a_wave_to_which_people_were_asked(make_parts):
    study = make_parts(ONE, {"name": "later", "text": "Hello.", "after_days": 3}, VIEWS).study
    later, now = Part.objects.get(name="later"), timezone.now()
    later.visits.create(participant=Participant.objects.create(study=study), opens_at=now, closes_at=now, pay=1)
    with pytest.raises(InputError, match="asked to the wave “Later”, so “Views” must stay"):
        parts.move_part(Part.objects.get(name="views"), 0)


def test_rehearsals_follow_a_new_name_and_go_with_a_removed_part(make_parts):
    condition = make_parts(ONE, TWO)
    open_session(None, condition)
    rehearser = Participant.objects.create(study=condition.study, is_rehearsal=True)
    start_session(None, open_session(None, condition, "rehearsal"), [rehearser])
    parts.rename_part(second := Part.objects.get(name="two"), "second")
    assert {(each.part, *each.design["parts"]) for each in Session.objects.all()} == {
        (name, "one", "second") for name in ("one", "second")
    }
    parts.remove_part(second)
    assert set(condition.study.sessions.values_list("status", "is_rehearsal")) == {("lobby", False), ("waiting", False)}
    condition.study.sessions.all().delete()
    deleting.delete_study(None, condition.study)
    deleting.finish()
    assert not (Study._base_manager.exists() or Part.objects.exists() or Session.objects.exists())


def test_a_study_that_was_played_without_parts_gets_none(make_session, play_game):
    play_game(session := make_session(game="opinion", rounds=1))
    with pytest.raises(InputError, match="played without parts"):
        parts.add_part(session.study, Part(kind="page", title="Hello"))
    assert not Part.objects.exists()


def test_a_later_game_needs_approval_too_and_follows_a_renamed_endpoint(make_parts, approve, consent_form):
    study = make_parts(ONE, TWO | {"identity": "random"}, endpoint="unused").study
    Endpoint.objects.update(name="ours")
    endpoint_renamed.send(Endpoint, endpoint=Endpoint.objects.get(), old_name="unused", actor=None)
    assert {each.endpoint for each in study.conditions.get().all_settings} == {"ours"}
    assert "unused" not in dump_study(study)
    study.origin = Study.Origin.DESIGNED
    approve(study, incomplete_disclosure=False)
    consent_form(study)
    with pytest.raises(InputError, match="Random identity labels"):
        approval.check_recruiting(study)
