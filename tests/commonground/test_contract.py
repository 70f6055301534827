"""The contract, on the shipped games and on games that Commonground has never heard of."""

import csv
import shutil

import pytest
from django.http import HttpResponse
from django.template import engines

from benchmarks.migrated import migrated_home
from commonground.contract.checks import CHECKS, gives_no_agent_away, plays_with_every_kind_of_seat
from commonground.new_game import write_game
from language.errors import InputError
from portal.participant.play import pages
from sessions import game_packages
from sessions.game import GAMES, Move
from tests import needs
from tests.fixtures.outside import install, run
from tests.source import FOLDERS

OUTSIDE = needs.ROOT / "tests" / "outside"
# One game is enough to try the contract's queries on PostgreSQL.
SHIPPED = [
    pytest.param(name, marks=[pytest.mark.one_database] * (name != "naming")) for name in game_packages.packages()
]


@pytest.mark.slow
@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_game_keeps_the_contract(transactional_db, name, check):
    CHECKS[check](name)


def test_a_view_that_shows_who_is_an_agent_breaks_it(db, monkeypatch):
    view = GAMES["opinion"].view

    def telling(session, seats, turn, past):
        return view(session, seats, turn, past) | {"people": sum(seat.kind == "human" for seat in seats.values())}

    monkeypatch.setattr(GAMES["opinion"], "view", telling)
    with pytest.raises(AssertionError, match="depends on the others' kind"):
        gives_no_agent_away("opinion")


def telling_a_seat_that_waits(game, monkeypatch):
    view = game.view

    def telling(session, seats, turn, past):
        partner = "" if turn.acts or not turn.partner_id else seats[turn.partner_id].kind
        return view(session, seats, turn, past) | {"partner": partner}

    monkeypatch.setattr(game, "view", telling)


def showing_who_has_answered(game, monkeypatch):
    view = game.view

    def counting(session, seats, turn, past):
        return view(session, seats, turn, past) | {"done": session.turns.filter(status="answered").count()}

    monkeypatch.setattr(game, "view", counting)


def printing_the_agents_role(game, monkeypatch):
    page = engines["django"].from_string(
        '{% extends "play/base.html" %}{% block past %}{{ settings.agent_roles }}{% endblock %}'
    )
    monkeypatch.setattr(pages, "render", lambda request, _, context: HttpResponse(page.render(context, request)))


def moving_for_people(game, monkeypatch):
    def open_turn(session, seat, turn, previous):
        return Move("0", values={"returned": 0}) if seat.kind == "human" and turn.step == "return" else None

    monkeypatch.setattr(game, "open", open_turn)


def with_filler_turns(game, monkeypatch):
    """As a game without steps has to: in every other round a seat's move is made for it."""

    def open_turn(session, seat, turn, previous):
        return Move("(waits)", values={"sent": 5}) if (turn.round + seat.position) % 2 else None

    monkeypatch.setattr(game, "open", open_turn)


def playing_for_the_absent(game, monkeypatch):
    def open_turn(session, seat, turn, previous):
        return Move("1", values={"sent": 1}) if seat.missed_in_a_row else None

    monkeypatch.setattr(game, "open", open_turn)


def binding_a_handler(game, monkeypatch):
    page = '<form id="answer"><b data-bind-onclick="sent"></b></form>'
    monkeypatch.setattr(pages, "render", lambda *_: HttpResponse(page))


def reading_another_field(game, monkeypatch):
    read_form = game.read_form
    monkeypatch.setattr(
        game, "read_form", lambda *given: read_form(*given[:2], {} if given[1].step == "return" else given[2])
    )


@pytest.mark.slow
@pytest.mark.one_database
@pytest.mark.parametrize(
    ("spoil", "check", "reason"),
    [
        (telling_a_seat_that_waits, "gives no agent away", "a seat that waits depends on the others' kind"),
        (showing_who_has_answered, "gives no agent away", "changes as soon as another seat answers"),
        (printing_the_agents_role, "gives no agent away", "The page depends"),
        (moving_for_people, "gives no agent away", "moves at once for a person"),
        (with_filler_turns, "gives no agent away", "moves at once for a person"),
        (with_filler_turns, "keeps no absent player", "was not dropped"),
        (playing_for_the_absent, "keeps no absent player", "was not dropped"),
        (binding_a_handler, "shows its pages", "binds onclick"),
        (reading_another_field, "shows its pages", "No form was taken from trustee"),
        (reading_another_field, "reads its examples", "in the step 'return' is refused"),
    ],
)
def test_a_spoilt_trust_game_breaks_it(db, trust_game, monkeypatch, spoil, check, reason):
    spoil(trust_game, monkeypatch)
    with pytest.raises(AssertionError, match=reason):
        CHECKS[check]("trusting")


@pytest.mark.slow
@pytest.mark.one_database
def test_a_game_with_pictures_and_no_texts_keeps_the_contract(tmp_path):
    install(tmp_path, OUTSIDE / "gallery")

    assert run(tmp_path, "manage.py", "check_game", "gallery").count("ok  ") == len(CHECKS)


def test_a_page_that_prints_a_setting_which_an_event_can_change_breaks_it(monkeypatch):
    monkeypatch.setattr(GAMES["opinion"].schema, "changeable", ("statement", "words"))
    with pytest.raises(AssertionError, match="An event can change statement, words"):
        CHECKS["shows no stale setting"]("opinion")


def test_a_value_that_is_not_declared_breaks_it(db, monkeypatch):
    monkeypatch.setattr(GAMES["opinion"], "scripted", lambda *_: Move("Yes.", 0, {"secret": 1}))
    with pytest.raises(InputError, match="'secret' of a turn, which its `values` do not declare"):
        plays_with_every_kind_of_seat("opinion", "lockstep")


@pytest.mark.parametrize("name", ["opinion", "title", "Public goods", "../up", "a__b", "x" * 31])
def test_a_new_game_needs_a_free_and_plain_name(tmp_path, name):
    with pytest.raises(InputError, match="name"):
        write_game(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_new_game_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    with pytest.raises(InputError, match="not an empty folder"):
        write_game("guess", tmp_path)


@pytest.mark.slow
def test_an_installed_public_goods_game_keeps_the_contract(tmp_path):
    install(tmp_path, OUTSIDE / "public_goods")

    assert run(tmp_path, "manage.py", "check_game", "public_goods").count("ok  ") == len(CHECKS)


@pytest.mark.slow
def test_a_new_game_installs_passes_its_test_and_simulates(tmp_path):
    game = tmp_path / "source"
    migrated_home(tmp_path / "home")
    run(tmp_path, "manage.py", "new_game", "beauty_contest", "--out", game)
    install(tmp_path, game)

    assert "1 passed" in run(tmp_path, "-m", "pytest", "-p", "no:django", game)
    run(tmp_path, "manage.py", "simulate", game / "study.toml", "--out", tmp_path / "run")
    rows = list(csv.DictReader((tmp_path / "run" / "turns.csv").open(encoding="utf-8-sig")))
    assert len(rows) == 2 * 2 * 4 * 5
    assert all(row["game"] == "beauty_contest" and row["guess"] == row["text"] for row in rows)


@pytest.mark.slow
@pytest.mark.one_database
def test_a_new_trust_game_is_short_passes_its_test_and_exports_no_filler(tmp_path):
    game = tmp_path / "source"
    migrated_home(tmp_path / "home")
    run(tmp_path, "manage.py", "new_game", "trusting", "--out", game, "--steps")
    assert sum(len(path.read_text().splitlines()) for path in game.rglob("*.py")) <= 120
    install(tmp_path, game)

    assert "1 passed" in run(tmp_path, "-m", "pytest", "-p", "no:django", game)
    run(tmp_path, "manage.py", "simulate", game / "study.toml", "--out", tmp_path / "run")
    rows = list(csv.DictReader((tmp_path / "run" / "turns.csv").open(encoding="utf-8-sig")))
    assert len(rows) == 2 * 2 * 4 * 5
    moves = {("investor", "send"): "sent", ("trustee", "return"): "returned"}
    assert all(row["text"] == row[moves[row["role"], row["step"]]] != "" for row in rows)
    sent = sum(int(row["sent"] or 0) for row in rows)
    assert sum(float(row["payoff"]) for row in rows) == 10 * len(rows) + 2 * sent


@pytest.mark.slow
def test_a_game_written_for_the_first_release_keeps_the_contract(tmp_path):
    for name in FOLDERS:
        shutil.copytree(needs.ROOT / name, tmp_path / "checkout" / name)
    checkout = shutil.copytree(OUTSIDE / "released", tmp_path / "checkout", dirs_exist_ok=True)

    assert run(tmp_path, "-m", "commonground", "check_game", "echo", cwd=checkout).count("ok  ") == len(CHECKS)
