"""A study whose game has been uninstalled can still be exported, paid and erased, and stops no other."""

import html
import re

import pytest
from django.core.management import call_command

from commonground.running import doctor
from governance import erasure, retention
from governance.package.columns import Level
from governance.package.exports import export_folder
from language.errors import InputError
from payments.ledger import owed
from portal.admin.hub import admin_url
from sessions.game import GAMES, Game, Move, Prompt, Value
from sessions.models import Seat, Turn
from sessions.seating.lifecycle import open_session
from studies.models import Endpoint, GameDeclaration, Participant, Withdrawal
from studies.schema import SCHEMAS, PointSettings, setting
from tests.fixtures.play import submit

DAY = 24 * 3600


def uninstall():
    GAMES.pop("auction", None)
    SCHEMAS.pop("auction", None)


@pytest.fixture(autouse=True)
def auction():
    class Settings(PointSettings):
        changeable = (*PointSettings.changeable, "prize")

        prize: int = setting(10, "Game", "Prize", "What is bid for.")
        with_talk: bool = setting(True, "Game", "Talk", "Whether players write freely.")

    class Auction(Game):
        name, schema = "auction", Settings
        values = (
            Value("bid", int, "The bid.", categories={1: "low", 2: "high"}),
            Value("won", bool, "It won.", data="pseudonymous"),
            Value("team", str, "The team.", of="seat", data="neither"),
            Value("prize", int, "The prize.", of="setting"),
        )

        def arrange(self, session, seats):
            for seat in seats:
                seat.values["team"] = "red"

        def has_free_text(self, settings):
            return settings.with_talk

        def view(self, session, seats, turn, past):
            return {}

        def longest_view(self, settings):
            return {}

        def prompt(self, settings, view):
            return Prompt("Be brief.", "Bid.")

        def scripted(self, settings, view, random):
            return Move("One.")

        def settle(self, session, seats, turns):
            for turn in turns:
                turn.payoff = session.settings.prize
                seats[turn.seat_id].total = turn.total = seats[turn.seat_id].total + turn.payoff

    yield
    uninstall()


@pytest.fixture
def play(make_session, team, approve, consent_form):
    """Two people and an agent, who repeats the first of them, play that many of three rounds."""

    def play(rounds=3, **values):
        approve(team.study, keep_responses_days=10)
        consent_form(team.study)
        events = [{"round": 2, "prize": 20}]
        values = {"seats": 3, "agents": 1, "identity": "truth", "events": events} | values
        session = make_session(study=team.study, name="Bids", game="auction", **values)
        session.people = list(Participant.objects.filter(seat__session=session))
        Participant.objects.filter(seat__session=session).update(step="game", consented_at=session.started_at)
        for number in range(1, rounds + 1):
            for turn in session.turns.filter(round=number):
                author = turn.seat.participant or (session.people[0] if number > 1 else "an agent")
                submit(turn, Move(f"The own words of {author}", values={"bid": 2, "won": True}))
        return session

    return play


def exported(study, folder):
    export_folder(None, study, Level.PSEUDONYMISED, folder, False)
    names = ("data/table-turns_data.csv", "data/table-seats_data.csv", "data/table-sessions_data.csv", "codebook.csv")
    return {name: (folder / name).read_text() for name in names}


def test_the_export_is_the_same_without_the_code(play, tmp_path):
    study = play().study
    before = exported(study, tmp_path / "before")
    uninstall()
    assert exported(study, tmp_path / "after") == before
    assert "The bid." in before["codebook.csv"]


@pytest.mark.parametrize("with_talk", [True, False])
def test_erasure_takes_what_the_game_classed_as_responses_and_their_copies(play, with_talk):
    session = play(with_talk=with_talk)
    uninstall()
    erasure.erase(None, person := session.people[0])
    assert list(person.seat.turns.values_list("text", "values")) == [("", {"won": True})] * 3
    assert Turn.objects.filter(text__contains=person.pseudonym).count() == (0 if with_talk else 2)
    assert session.people[1].seat.turns.filter(values__bid=2).count() == 3


def test_with_no_declaration_every_value_is_exported_and_erased(play, tmp_path):
    session = play()
    uninstall()
    GameDeclaration.objects.all().delete()
    header = exported(session.study, tmp_path / "out")["data/table-turns_data.csv"].splitlines()[0]
    assert {"bid", "won", "team", "payoff"} <= set(header.split(","))
    erasure.erase(None, person := session.people[0])
    assert list(person.seat.turns.values_list("text", "values")) == [("", {})] * 3
    assert not Turn.objects.filter(text__contains=person.pseudonym).exists()


def test_retention_goes_on_in_every_study(play, team, approve, clock):
    session, other = play(), Participant.objects.create(study=team.other)
    approve(team.other, keep_responses_days=10)
    uninstall()
    clock.skip(11 * DAY)
    call_command("apply_retention")
    assert {each.participant for each in Withdrawal.objects.all()} == {*session.people, other}
    assert list(retention.due()) == []


@pytest.mark.slow
def test_its_people_are_told_and_can_leave_with_their_pay(play, team, client, clock):
    team.condition.delete()
    session = play(rounds=2)
    (erased, stopping), waiting = session.people, Participant.objects.create(study=session.study, step="instructions")
    uninstall()
    clock.wait(session.settings.turn_seconds + 1)
    assert not session.turns.filter(status="missed").exists()
    for person in (erased, waiting):
        assert "cannot go on at the moment" in client.get(person.path).text
        assert client.get(f"{person.path}leave/").status_code == 200
        for page in ("state/", "pulse/", "probe/", "consent/", "figure/"):
            assert {client.get(person.path + page).status_code, client.post(person.path + page).status_code} < {
                *range(500)
            }
    refused = client.post(f"{erased.path}answer/", {"round": 3, "text": "Two."}, "application/json")
    assert 400 <= refused.status_code < 500
    assert client.get("/join/ours/").status_code == 403

    for person, action in ((erased, "erase"), (stopping, "stop")):
        assert client.post(f"{person.path}leave/", {"action": action}, follow=True).status_code == 200
        assert client.post(person.path, {"step": "debrief", "action": "finish"}, follow=True).status_code == 200
        assert client.get(f"{person.path}data/").status_code == 200
        assert str(owed(person).bonus) == "1.50"
    assert not erased.seat.turns.exclude(text="").exists()


@pytest.mark.slow
def test_the_doctor_and_the_home_page_name_it_and_no_page_breaks(play, team):
    session = play(rounds=2)
    uninstall()
    Endpoint.objects.update(model="")
    Seat.objects.update(model="")  # The doctor then calls none.
    [finding] = [each for each in doctor.examine() if "auction" in each.text]
    assert finding.level == "MEND" and "ours" in finding.text
    assert "auction" not in team.client("outsider").get("/admin/").text
    owner, study, person = team.client("owner"), session.study_id, session.people[0].id
    assert "The game &#x27;auction&#x27; is not installed" in owner.get("/admin/").text
    pages = [
        *(admin_url(name, study) for name in ("studies_study_change", "play_pay_sheet", "studies_study_file")),
        *(admin_url(name, session.id) for name in ("play_session_change", "play_session_monitor")),
        admin_url("studies_participant_change", person),
        admin_url("participant_copy", person),
    ]
    assert {page: owner.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)
    links = {link for page in pages for link in re.findall(r'href="(/admin/[^"#]*)', owner.get(page).text)}
    answers = {link: owner.get(html.unescape(link)) for link in links}
    assert {each.status_code for each in answers.values()} <= {200, 302, 409}
    assert all("auction" in each.text for each in answers.values() if each.status_code == 409)
    with pytest.raises(InputError, match="'auction' is not installed"):
        open_session(None, session.condition)
