"""What keeps a crowd cheap, and what happens when there are too many."""

import asyncio
import json
import math
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import httpx2
import pytest
from asgiref.testing import ApplicationCommunicator
from channels.routing import URLRouter
from django.core.handlers.wsgi import WSGIRequest
from django.db import connection, connections, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from analysis.models import Analysis
from commonground.static_files import Dated
from portal.monitor.board import snapshot
from portal.participant import handler
from portal.participant.play import socket
from portal.participant.play.watcher import Player, Watcher
from portal.participant.polls import Poll, answer_polls
from questionnaires import building
from sessions.engine import outages
from sessions.models import RejectedJoins
from sessions.seating import lobby
from studies.design import freeze
from studies.models import Participant, Recruitment, RecruitmentId
from studies.participants import consent, recruitment, support, wording
from studies.request_cache import DesignCache, request_cache
from tests.fixtures.path import SCREENING

DESIGN = re.compile(r'FROM "\w+_(study|condition|part|recruitment|wording|protocol|amendment|question|questionnaire)"')


@contextmanager
def counted():
    """The statements that read or write, which are the same on both databases."""
    found = []
    with CaptureQueriesContext(connection) as queries:
        yield found
    found += [
        each["sql"] for each in queries if "SELECT" in each["sql"] or "UPDATE" in each["sql"] or "INSERT" in each["sql"]
    ]


@pytest.fixture
def designs(monkeypatch):
    """A web process's cache, which time alone does not empty."""
    monkeypatch.setattr("studies.request_cache.LONGEST_SECONDS", math.inf)
    return DesignCache()


def through(designs, request, *arguments):
    """Make a test client's request with that cache."""
    with mock.patch.object(WSGIRequest, "scope", {"designs": designs}, create=True):
        return request(*arguments)


def in_lobby(study, number):
    people = [Participant.objects.create(study=study, step="instructions") for _ in range(number)]
    for person in people:
        lobby.enter(person)
    return people


def polls_of(people):
    return {Poll(person.token, "lobby") for person in people}


@pytest.fixture
def loop(transactional_db):
    """`loop(coroutine)` starts it on an event loop beside the test, as in a web process."""
    running = asyncio.new_event_loop()
    thread = threading.Thread(target=running.run_forever)
    thread.start()

    def start(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, running)

    start.running = running
    yield start
    running.call_soon_threadsafe(running.stop)
    thread.join()
    running.close()


@pytest.fixture
def threads(monkeypatch):
    """One thread for all of a web process's work, which `threads.busy()` keeps from it."""
    pool = ThreadPoolExecutor(1)

    @contextmanager
    def busy():
        free = threading.Event()
        pool.submit(free.wait, 60)
        try:
            yield
        finally:
            free.set()

    pool.busy = busy
    for name in ("_storing", "_scoring"):
        monkeypatch.setattr(socket, name, pool)
    monkeypatch.setattr(handler, "ThreadPoolExecutor", lambda *_: pool)
    yield pool
    pool.submit(connections.close_all).result()
    pool.shutdown()


@pytest.fixture
def browser(threads):
    return httpx2.AsyncClient(
        transport=httpx2.ASGITransport(handler.ParticipantHandler(None)), base_url="http://localhost"
    )


def test_any_number_of_pages_poll_for_the_same_queries(make_study, clock):
    study = make_study(seats=50)
    lobby.open_next(None, study)
    people = in_lobby(study, 30)
    support.reply(None, people[3], "Soon.")
    clock.skip(5)
    with counted() as one:
        answer_polls(polls_of(people[:1]))
    with counted() as many:
        news = answer_polls(polls_of(people[:-1]) | {Poll(people[-1].token, ""), Poll("unknown", "lobby")})
    assert len(many) == len(one) == 5
    assert {token: each["messages"] for token, each in news.items() if each["messages"]} == {
        people[3].token: [[True, "Soon."]]
    }
    assert (len(news), news[people[0].token]["seconds_left"]) == (30, 15 * 60 - 5)
    assert list(study.participants.exclude(seen_at=clock.now)) == [people[-1]]


def test_one_roll_call_fills_several_sessions(make_study, clock):
    study = make_study(seats=3)
    sessions = [lobby.open_next(None, study) for _ in range(4)]
    people = in_lobby(study, 10)
    clock.wait(1)
    answer_polls(polls_of(people))
    clock.wait(1)
    assert [session.seats.count() for session in sessions] == [3, 3, 3, 0]
    assert [len(session.draw.present) for session in sessions[:3]] == [10, 7, 4]


def test_drafts_and_the_monitor_take_the_same_queries_for_any_number_of_players(make_session):
    counts = []
    for seats in (2, 12):
        session, watcher = make_session(game="opinion", seats=seats), Watcher()
        for turn in session.turns.all():
            watcher.players.add(Player(session.id, turn.seat_id, print))
            watcher.drafts[turn.seat_id] = turn.round, "", f"Draft {turn.seat_id}"
        watcher.drafts[turn.seat_id] = turn.round + 1, "", "For another round"
        with CaptureQueriesContext(connection) as queries:
            watcher.keep_house()
            snapshot(session)
        counts.append(len(queries))
        drafts = dict(session.turns.values_list("seat", "draft"))
        assert drafts == {seat: "" if seat == turn.seat_id else f"Draft {seat}" for seat in drafts}
    assert counts[0] == counts[1]


@pytest.mark.slow
def test_a_page_reads_nothing_of_a_design_that_its_process_has_read(
    transactional_db, make_study, visit, wait, play_round, designs
):
    study, most = make_study({"screening": "automatic"}, rounds=1), {}
    building.build(study, {"template": "published"})
    session = lobby.open_next(None, study)

    def measure(person, **form):
        step = person.step
        for name, request in (("page", person.client.get), ("save", person.client.post))[: 1 + bool(form)]:
            data = form and {"step": step, "action": "save"} | form
            through(designs, person.client.get, person.path)
            with counted() as queries:
                reply = through(designs, request, person.path, data)
            assert not [each for each in queries if DESIGN.search(each)]
            assert reply.status_code in (200, 204)
            assert name == "save" or len(set(queries)) == len(queries), queries
            most[f"{step} {name}"] = len(queries)

    person, other = visit(study), visit(study).agree().screen().get_ready()
    measure(person)
    measure(person.agree(), **SCREENING)
    measure(person.screen())
    measure(person.get_ready())
    wait([person, other])
    measure(person)
    play_round(session)
    measure(person, **{"q-agreement": "1"})
    Participant.objects.filter(id=person.row.id).update(step="ratings")
    measure(person, **{"judged-1": "ai"})
    assert len(most) == 10
    assert all(count <= (8 if name.endswith("save") else 6) for name, count in most.items()), most


def test_the_next_request_sees_an_edit_and_nobody_else_s_answers(transactional_db, make_study, visit, designs):
    study = make_study({"screening": "automatic"})
    first, second = visit(study).agree(), visit(study).agree()
    through(designs, first.client.post, first.path, {"step": "screening", "action": "save", "sentence": "My own."})
    assert "My own." in through(designs, first.client.get, first.path).text
    assert "My own." not in through(designs, second.client.get, second.path).text
    with transaction.atomic():
        wording.reword(study, {"screening.sentence": "Say what you see."})
        freeze.design_changed(None, study, "wording", "It was unclear.")
    assert "Say what you see." in through(designs, second.client.get, second.path).text


def test_a_saved_answer_makes_the_analysis_stale_unless_a_run_has_yet_to_begin(transactional_db, make_study, clock):
    study = make_study()
    building.build(study, {"template": "published"})
    person, wanted = Participant.objects.create(study=study, step="after", part="after"), []
    Analysis.objects.create(study=study)
    for lease in (None, None, clock.now):
        Analysis.objects.update(leased_until=lease)
        Client().post(person.path, {"step": person.place, "action": "save", "q-agreement": "1"})
        wanted.append(Analysis.objects.get().wanted)
    assert wanted == [1, 1, 2]


def test_a_reading_is_cached_only_for_its_request_and_never_in_a_transaction(transactional_db, make_study):
    study = make_study()
    with request_cache():
        assert recruitment.recruitment_of(study).is_open
        Recruitment.objects.update(is_open=False)
        assert recruitment.recruitment_of(study).is_open
        with transaction.atomic():
            assert not recruitment.recruitment_of(study).is_open
    assert not recruitment.recruitment_of(study).is_open


def test_an_old_reading_admits_nobody_and_neither_stores_nor_publishes_an_old_form(transactional_db, make_study):
    study = make_study()
    person, old = Participant.objects.create(study=study), consent.publish(study, "The first form.")
    with request_cache():
        assert recruitment.recruitment_of(study).is_open and consent.current_form(study) == old
        Recruitment.objects.update(is_open=False)
        study.wording.create(key="consent.flags", text="We note when you leave the page.")
        new = consent.publish(study, "The second form.", flags_activity=True)
        assert "We note when" in new.text and consent.current_form(study) == new
        assert not consent.agree(person, old.sha256) and not person.consents.exists()
        with pytest.raises(recruitment.NotAdmitted, match="not_open"):
            recruitment.admit(study, None)


def test_the_site_shows_a_change_at_once_and_serves_files_and_polls(make_study, loop, browser):
    study = make_study()

    def get(path, **headers):
        return loop(browser.get(path, headers=headers, follow_redirects=True)).result()

    page = get(f"/join/{study.slug}/")
    assert "We ask you to play a game." in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]
    recruitment.set_open(None, study, is_open=False)
    assert get(f"/join/{study.slug}/?PROLIFIC_PID=a").status_code == 403

    style = get("/static/site.css")
    unchanged = get("/static/site.css", **{"If-None-Match": style.headers["etag"]})
    assert (style.headers["content-type"].startswith("text/css"), "body" in style.text) == (True, True)
    assert (unchanged.status_code, unchanged.headers.get("content-type")) == (304, None)

    forms = [(page.url.path, {"step": "consent"}), ("/p/unknown/", {"step": "consent"})]
    polls = [loop(browser.post(f"{path}pulse/", data=form)) for path, form in forms]
    assert (polls[0].result().json(), polls[1].result().status_code) == ({"step": "consent", "messages": []}, 404)
    assert study.participants.get().seen_at
    said = loop(browser.post(f"{page.url.path}pulse/", data={"step": "consent", "message": "Hello"})).result()
    assert said.json()["messages"] == [[False, "Hello"]]

    loop(browser.post(f"/join/{study.slug}/", data={"action": "afresh"})).result()
    assert loop(browser.post(f"{page.url.path}pulse/", data={"step": "consent"})).result().status_code == 410


def test_a_page_names_its_files_by_their_dates_and_a_browser_keeps_them(client, tmp_path, settings):
    settings.STATICFILES_DIRS = [tmp_path]
    (file := tmp_path / "own.css").write_text("body {}")
    addresses = []
    for date in (255, 256):
        os.utime(file, (date, date))
        addresses.append(Dated().url("own.css"))
    assert addresses == ["/static/own.css?ff", "/static/own.css?100"]
    assert Dated().url("missing.css") == "/static/missing.css"
    assert client.get(addresses[1])["Cache-Control"] == "max-age=3600, public"


@pytest.mark.parametrize("way", ["socket", "request"])
def test_an_answer_that_came_in_time_is_not_late_on_a_busy_site(make_session, clock, loop, threads, browser, way):
    session, watcher = make_session(game="opinion", seats=2, turn_seconds=30), Watcher()
    mine, silent = session.turns.order_by("id")
    path, form = mine.seat.participant.path, {"round": mine.round, "text": "In time.", "stance": "1"}

    async def connect():
        link = ApplicationCommunicator(URLRouter(socket.routes), {"type": "websocket", "path": f"{path}socket/"})
        await link.send_input({"type": "websocket.connect"})
        await link.receive_output(60)
        return link

    def pass_a_second():
        """This process beats, and so does another that has nothing to do."""
        clock.skip(1)
        watcher.heartbeat(loop.running)
        outages.report_watermark(clock.now, "another")
        clock.wait(0)

    link = loop(connect()).result()
    clock.skip(29)
    arrived_at = clock.now
    with threads.busy():
        if way == "socket":
            loop(link.send_input({"type": "websocket.receive", "text": json.dumps({"answer": form})})).result()
            reply = loop(link.receive_output(60))
        else:
            reply = loop(browser.post(f"{path}answer/", json=form))
        watcher.heartbeat(loop.running)
        for _ in range(20):
            pass_a_second()
        assert set(session.turns.values_list("status", flat=True)) == {"open"}
    reply.result()
    loop(link.send_input({"type": "websocket.disconnect", "code": 1000})).result()
    loop(link.wait(60)).result()
    threads.submit(int).result()
    pass_a_second()
    mine.refresh_from_db()
    silent.refresh_from_db()
    assert (mine.status, mine.answered_at, silent.status) == ("answered", arrived_at, "missed")


def test_a_web_process_that_died_holds_no_deadline_for_long(make_session, clock):
    session = make_session(game="opinion", turn_seconds=2)
    outages.report_watermark(clock.now, "dead")
    missed = []
    for _ in range(outages.GONE.seconds + 1):
        clock.skip(1)
        outages.report_watermark(clock.now)
        outages.heartbeat()
        clock.wait(0)
        missed.append(session.turns.filter(status="missed").exists())
    assert missed == [False] * outages.GONE.seconds + [True]


def test_a_full_site_turns_newcomers_away_and_lets_the_others_go_on(
    make_study, make_session, visit, client, admin_client, clock, settings
):
    study, german, settings.CAPACITY = make_study(), make_study(language="de"), 2
    session = lobby.open_next(None, study)
    make_session(game="opinion")  # of the demo, which takes none of a study's room
    first, second = (visit(study, f"?PROLIFIC_PID={name}") for name in "ab")
    refusals = [client.get(f"/join/{each.slug}/?PROLIFIC_PID=c") for each in (study, study, german)]
    assert {(each.status_code, each["Retry-After"]) for each in refusals} == {(503, "60")}
    assert "try again in a minute" in refusals[0].text
    assert "in einer Minute" in refusals[2].text
    assert not (client.cookies or RecruitmentId.objects.filter(value="c") or german.participants.exists())
    assert dict(RejectedJoins.objects.values_list("study", "count")) == {study.id: 2, german.id: 1}
    for name, row in (("play_session_board", session), ("studies_study_change", study)):
        assert "asked newcomers to try again 2 times" in admin_client.get(reverse(f"admin:{name}", args=[row.id])).text

    assert visit(study, "?PROLIFIC_PID=a").agree().get_ready().step == "lobby"
    clock.skip(60)
    first.poll()
    assert second.step == visit(study, "?PROLIFIC_PID=c").step == "consent"
