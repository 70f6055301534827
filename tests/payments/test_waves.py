"""A later wave: who is asked, what it pays and by which way, and what retention waits for."""

import csv
import re
from decimal import Decimal

import pytest
from django.test import Client
from icalendar import Calendar

from governance import erasure, retention
from governance.package.tables import in_package
from language.errors import InputError
from payments.batches import mark_paid, prepare_batches
from payments.ledger import account_of, owed
from payments.sheet import payees
from portal.admin.hub import admin_url
from questionnaires import building
from sessions.engine import controls
from sessions.seating import lobby
from studies.design import parts
from studies.models import Part, Protocol
from studies.participants import waves
from tests.fixtures.path import Visitor
from tests.fixtures.prolific import Lab

DAY = 86_400


def add_waves(study):
    """After 7 days a page and a questionnaire, and after 30 days one more page."""
    first = Part(kind="page", title="Week", text="Good to see you.", after_days=7, open_days=3, pay=Decimal("1.50"))
    parts.add_part(study, first)
    parts.add_part(study, Part(kind="questionnaire", title="Recall"))
    building.build(study, {"part": "recall", "questions": [{"key": "word", "kind": "text", "text": "Which word?"}]})
    parts.add_part(study, Part(kind="page", title="Month", text="Once more.", after_days=30, pay=Decimal("0.50")))
    return study.parts.get(name="week")


def code_of(person):
    return (found := re.search(r'id="code">([^<]+)', person.page)) and found[1]


def take_wave(person):
    assert 'id="code"' not in person.page.partition('value="begin"')[0]
    assert "Good to see you." in person.send("begin").text
    person.send("continue")
    return person.send(**{"q-word": "Fox"}).text


def states(study):
    return [each.status for each in waves.visits_in(study) if each.wave.name == "week"]


@pytest.fixture
def play(wait, play_round):
    def first_visit(study, arrive, seats):
        session = lobby.open_next(None, study)
        people = [arrive().agree().get_ready() for _ in range(seats)]
        wait(people)
        play_round(session)
        for person in people:
            person.send("finish")
        return people

    return first_visit


@pytest.fixture
def finished(make_study, visit, play):
    """A study with two waves, and two people from its open link who have just finished the first visit."""
    add_waves(study := make_study(rounds=1, base_fee="6.00", point_value="0"))
    return study, play(study, lambda: visit(study), 2)


@pytest.mark.slow
def test_a_wave_opens_by_the_personal_link_and_pays_once(finished, clock):
    study, (back, gone) = finished
    first_code, opens_at = code_of(back), back.row.wave_visits.first().opens_at
    events = Calendar.from_ical(back.client.get(f"{back.path}calendar/?of=waves").content).events
    assert [(each.start - back.row.completed_at.replace(microsecond=0)).days for each in events] == [7, 30]
    assert opens_at.isoformat() in back.page and "Good to see you." not in back.send("begin").text

    clock.skip(7 * DAY)
    assert states(study) == ["due", "due"] and not code_of(back)
    study.parts.filter(name="week").update(pay=1)  # They were promised more.
    back.send("begin")
    back.send("continue")
    at_questions = back.row.place
    assert "Which word?" in back.send().text and owed(back.row).total == 6
    clock.skip(3 * DAY)  # Whoever has begun may finish.
    for word in ("Fox", "Changed"):
        back.client.post(back.path, {"step": at_questions, "q-word": word})
    assert back.row.answers.get().text == "Fox" and code_of(back) not in (None, first_code)
    assert list(back.row.ledger.values_list("reason", "amount")) == [("base_fee", 6), ("wave_pay", Decimal("1.50"))]
    assert states(study) == ["came_back", "missed"] and "Good to see you." not in gone.send("begin").text

    clock.skip(20 * DAY)
    for person in (back, gone):
        person.send("begin")
        person.send("continue")
    assert [owed(each.row).total for each in (back, gone)] == [8, Decimal("6.50")]
    assert [(each["wave"], each["invited"], each["finished"]) for each in waves.attendance(study)] == [
        ("week", 2, 1),
        ("month", 2, 2),
    ]
    [table] = [each for each in in_package(study) if each.name == "waves"]
    assert [row["status"] for row in table.rows(study, table.columns)].count("missed") == 1
    with pytest.raises(InputError, match="People have begun"):
        parts.remove_part(study.parts.get(name="month"))


@pytest.mark.slow
def test_the_withdrawn_erased_and_unfinished_are_not_asked(make_study, seated, play_round, clock):
    add_waves(study := make_study(seats=5, rounds=1))
    session, (removed, withdrawn, erased, midway, stayer) = seated(study)
    controls.remove_player(None, removed.row.seat)
    play_round(session)
    for person in (removed, withdrawn, erased, midway, stayer):
        person.send("finish")
    erasure.withdraw(withdrawn.row)
    erasure.erase(None, erased.row)
    clock.skip(7 * DAY)
    assert {each.participant for each in waves.visits_in(study)} == {midway.row, stayer.row}
    assert all('id="wave"' not in each.page for each in (removed, withdrawn, erased))

    midway.send("begin")
    midway.send("continue")
    midway.client.post(midway.path, {"step": (place := midway.row.place), "action": "save", "q-word": "Fox"})
    assert midway.row.answers.exists()
    erasure.erase(None, midway.row)
    midway.client.post(midway.path, {"step": place, "q-word": "Fox"})
    assert not midway.row.answers.exists() and not owed(midway.row).wave_pay and states(study) == ["missed", "due"]


@pytest.mark.slow
def test_retention_waits_for_a_wave_within_the_protocol(finished, clock):
    study, (back, gone) = finished
    Protocol.objects.update(keep_responses_days=8)
    assert [each[:6] for each in parts.warnings_about(study)] == ["“Month"]
    clock.skip(9 * DAY)
    assert not retention.due_in(study)
    take_wave(back)
    clock.skip(1 * DAY)
    assert retention.due_in(study).erasures == [gone.row.id]
    clock.skip(7 * DAY)
    assert len(retention.due_in(study).erasures) == 2, "It does not wait for the wave that opens after the period."


@pytest.mark.slow
def test_a_restore_does_not_let_a_wave_be_taken_or_paid_again(restorable, finished, clock):
    study, (back, _) = finished
    archive = restorable.back_up()
    clock.skip(7 * DAY)
    take_wave(back)
    mark_paid(None, *prepare_batches(None, study, payees(study)))
    restorable.restore(archive)
    account = account_of(back.row)
    assert (account.owed.total, account.unpaid, states(study)[0]) == (Decimal("7.50"), 0, "came_back")


class WaveLab(Lab):
    """The researcher's page of later waves."""

    def __init__(self, lab, wave):
        vars(self).update(vars(lab), url=admin_url("waves", lab.study.id), wave=wave)

    def press(self, do, **data):
        return super().press(do, **{"row": self.wave.id} | data)

    def accept(self, person, remote_id):
        """Have them come by the wave's own study on Prolific, and return that submission."""
        submission = self.prolific.accept(remote_id)
        link = submission["link"].replace(submission["participant"], person.id).removeprefix("https://lab.example.org")
        submission["participant"] = person.id
        assert Visitor(link).path == person.path
        return submission


@pytest.fixture
def due(make_lab, play, clock, prolific):
    """Three people from Prolific whose first visit is approved, and whose wave has just opened."""
    lab = make_lab(draft=False, seats=3, rounds=1, point_value="0")
    wave = add_waves(lab.study)
    lab.create_draft()
    people = play(lab.study, lab.arrive, 3)
    for person in people:
        prolific.enter_code(person.submission, code_of(person))
    lab.offer("approve", row=lab.remote.id)[1]()
    clock.skip(7 * DAY)
    lab.client.force_login(lab.owner, backend="django.contrib.auth.backends.ModelBackend")
    return lab, WaveLab(lab, wave), people


@pytest.mark.slow
@pytest.mark.parametrize("is_answered", [True, False])
def test_a_wave_on_prolific_is_paid_once_whichever_way_people_come(due, prolific, is_answered):
    lab, page, (by_study, by_both, by_link) = due
    take_wave(by_link)
    form = {"project": "in-pounds", "name": "Again", "description": "Recall.", "minutes": 3, "studies_seen": 1}
    assert "Create the draft" in page.press("draft").text
    if is_answered:
        assert "is a draft" in page.press("draft", **form).told
    else:
        prolific.trouble["create"] = lambda act: act() and 502
        assert "may exist" in page.press("draft", **form).told and "did make" in lab.press("look").told
    assert "open for nobody" in page.press("draft", **form).told
    remote = prolific.studies[remote_id := lab.remote.remote_id]
    assert remote["filters"] == [{"filter_id": "custom_allowlist", "selected_values": [by_study.id, by_both.id]}]
    assert (remote["reward"], remote["total_available_places"]) == (150, 2)
    stranger = Client().get(f"{waves.link_to(page.wave)}?PROLIFIC_PID=stranger")
    assert stranger.status_code == 403 and lab.study.participants.count() == 3

    submission = page.accept(by_study, remote_id)
    take_wave(by_study)
    prolific.enter_code(submission, code_of(by_study))
    take_wave(by_both)
    second = page.accept(by_both, remote_id)
    assert not code_of(by_both) and "bonus" in by_both.page

    lab.press("prepare")
    assert [line.participant for line in lab.study.payment_batches.get().payments.all()] == [by_link.row]
    assert "Approve 1" in page.page and "Ask 1 for a return" in page.page
    page.offer("approve")[1]()
    assert "No submission is waiting" in page.press("approve").told and "return: 1" in page.press("returns").told
    prolific.return_submission(second)
    lab.press("prepare")
    for batch in lab.study.payment_batches.all():
        lab.offer("pay", row=batch.id)[1]()
    prolific.three_weeks_pass()
    assert "No bonus can be paid" in lab.press("prepare").told
    for person in (by_study, by_both, by_link):
        account = account_of(person.row)
        assert (prolific.received[person.id], account.received, account.reward) == (750, Decimal("7.50"), 6)
        assert person.row.recruitment_id.prolific_session == person.submission["id"]


@pytest.mark.slow
def test_a_wave_that_was_set_up_by_hand_waits_for_the_record(due):
    lab, page, (paid, returned, other) = due
    for person, path in ((paid, waves.link_to(page.wave)), (returned, f"/join/{lab.study.slug}/")):
        Client().get(f"{path}?PROLIFIC_PID={person.id}&STUDY_ID=own&SESSION_ID=s{person.id}")
        take_wave(person)
        assert not account_of(person.row).due()
    for _ in range(2):
        page.press("approved", who=paid.row.pseudonym)
    page.press("returned", who=returned.row.pseudonym)
    assert [(each.received, each.due()) for each in map(account_of, (paid.row, returned.row))] == [(7.5, 0), (6, 1.5)]
    [row] = csv.DictReader(page.press("links").text.splitlines())
    assert (row["identifier"], row["link"]) == (other.id, other.row.link)


@pytest.mark.slow
def test_a_wave_passes_over_a_questionnaire_that_has_no_question_for_them(finished, clock):
    study, (person, _) = finished
    parts.add_part(study, Part(kind="questionnaire", title="Why"))
    why = {"key": "why", "kind": "text", "text": "Why that word?", "show_if": {"question": "word"}}
    building.build(study, {"part": "why", "questions": [why]})
    clock.skip(30 * DAY)  # They have missed the wave that asks for the word.
    person.send("begin")
    person.client.post(person.path, {"step": person.row.place, "action": "continue"})
    assert not person.page and owed(person.row).wave_pay == Decimal("0.50")  # The page only leads on.
