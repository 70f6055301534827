"""Money counts as paid once it has reached the person. It is counted where it arrives, at the stand-in for Prolific."""

import csv
import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.cache import cache
from django.test import Client
from django.utils import timezone

from accounts.tokens import issue_token
from governance import retention
from payments import suspension
from payments.models import LedgerEntry
from payments.prolific import tasks
from portal.admin.hub import admin_url
from portal.guide import home
from sessions.engine import controls
from sessions.seating import lobby
from studies.models import Participant

SAME = "A fox that sits."
# With a fee of 5.00, and points worth 0.25, in pence: two rounds played, and one of the two.
WHOLE, HALF = 600, 300


class Study:
    """Three who finished and are at the debrief, and one who was removed after the first of two rounds."""

    def __init__(self, lab, people):
        self.lab, self.prolific, self.sheet_url = lab, lab.prolific, admin_url("play_pay_sheet", lab.study.id)
        *self.finishers, self.leaver = people
        self.finisher = people[0]

    def give_code(self, person):
        person.send("finish")
        self.prolific.enter_code(person.submission, code_of(person))

    def approve(self):
        self.lab.offer("approve", row=self.lab.remote.id)[1]()

    def pay_bonuses(self):
        self.lab.press("prepare")
        for batch in self.lab.study.payment_batches.filter(paid_at=None):
            assert "has taken" in self.lab.offer("pay", row=batch.id)[1]()

    def on_sheet(self, **data):
        return self.lab.post(self.sheet_url, data)

    def paste(self, batch):
        file = self.on_sheet(do="download", batch=batch.id)
        assert file.status_code == 200, file.told
        submissions = {each["participant"]: each for each in self.prolific.submissions.values()}
        for who, amount in csv.reader(file.text.splitlines()):
            self.prolific.pay_by_hand(submissions[who], int(Decimal(amount) * 100))

    def pay_by_file(self, **options):
        self.on_sheet(do="prepare", currency="GBP", **options)
        for batch in self.lab.study.payment_batches.filter(paid_at=None):
            self.paste(batch)
            self.on_sheet(do="paid", batch=batch.id)

    def record(self, what, *people, **amounts):
        return self.on_sheet(record=what, who=[each.row.pseudonym for each in people], **amounts).told

    def row(self, person):
        file = self.lab.client.get(admin_url("play_pay_sheet_file", self.lab.study.id)).text.lstrip("\ufeff")
        return next(row for row in csv.DictReader(file.splitlines()) if row["participant"] == person.row.pseudonym)

    def shown_on_sheet(self, person):
        rows = self.lab.client.get(self.sheet_url).text.partition("<h2>Pay sheet")[2].split("<tr>")
        return next(row for row in rows if person.row.pseudonym in row)

    def received(self, person):
        return self.prolific.received[person.id]

    @property
    def checklist(self):
        return self.lab.client.get(admin_url("studies_study_change", self.lab.study.id)).text

    @property
    def needs(self):
        return " ".join(need.text for need in home.needs(self.lab.owner))


def code_of(person):
    return re.search(r'id="code">([^<]+)', person.page)[1]


def total_of(person):
    found = re.search(r'id="total">([^<]+)', person.page)
    return found and found[1]


def erase(person):
    person.client.post(f"{person.path}leave/", {"action": "erase", "keep_id": "on"})


def keeps_id(person):
    retention.apply_retention()
    return hasattr(person.row, "recruitment_id")


@pytest.fixture
def started(make_lab, wait, play_round):
    lab = make_lab(seats=4, base_fee="5.00")
    session = lobby.open_next(None, lab.study)
    people = [lab.arrive().agree().get_ready() for _ in range(4)]
    wait(people)
    play_round(session)
    return Study(lab, people), session


@pytest.fixture
def study(started, play_round):
    study, session = started
    controls.remove_player(None, study.leaver.row.seat)
    play_round(session)
    # The leaver's partner scores nothing in the last round.
    study.finishers.sort(key=lambda person: -person.row.seat.total)
    study.finisher = study.finishers[0]
    return study


@pytest.mark.slow
def test_erasing_on_the_last_page_does_not_change_a_finishers_code(study):
    person = study.finisher
    person.send("finish")
    before = code_of(person)
    erase(person)
    assert code_of(person) == before and f"cc={before}" in person.page and "please-return" not in person.page
    study.give_code(person)
    study.prolific.return_submission(person.submission)
    study.pay_bonuses()
    assert (study.received(person), total_of(person), keeps_id(person)) == (WHOLE, "6.00 GBP", False)


@pytest.mark.slow
def test_a_look_at_the_prolific_page_does_not_change_the_pay_of_someone_who_erases_at_the_debrief(study):
    person = study.finisher
    assert "Submissions" in study.lab.page
    erase(person)
    study.give_code(person)
    assert not person.submission["return_requested"]
    study.approve()
    study.pay_bonuses()
    assert study.received(person) == WHOLE


@pytest.mark.slow
@pytest.mark.parametrize("event", ["time_out", "reject"])
def test_a_finishers_fee_is_due_as_a_bonus_if_prolific_does_not_pay_it(study, event):
    person = study.finisher
    if event == "reject":
        study.give_code(person)
    study.pay_bonuses()
    assert study.received(person) == WHOLE - 500 and "Nobody is left to pay" not in study.checklist
    assert getattr(study.prolific, event)(person.submission)
    study.pay_bonuses()
    assert (study.received(person), study.row(person)["unpaid"]) == (WHOLE, "0.00")


@pytest.mark.slow
@pytest.mark.parametrize("has_token", [True, False])
def test_a_leavers_fee_is_due_only_after_their_return(study, has_token):
    person = study.leaver
    if not has_token:
        study.lab.press("remove_token")
    study.give_code(person)
    study.pay_by_file()
    assert study.received(person) == 0, "The site last read their submission as open."
    assert "Approve in Prolific" not in study.shown_on_sheet(person)
    study.prolific.return_submission(person.submission)
    if not has_token:
        assert "Recorded for 1 person" in study.record("RETURNED", person)
    study.pay_by_file()
    assert (study.received(person), study.row(person)["state"]) == (HALF, "paid")


@pytest.mark.slow
def test_a_kept_id_stays_until_the_fee_is_approved_too(study):
    study.give_code(person := study.finisher)
    erase(person)
    study.pay_bonuses()
    assert keeps_id(person) and study.row(person)["unpaid"] == "5.00"
    assert not retention.due_in(study.lab.study, ahead=timedelta(days=40))
    study.approve()
    assert (study.received(person), keeps_id(person)) == (WHOLE, False)


@pytest.mark.slow
@pytest.mark.parametrize(("way", "pence"), [("pay_bonuses", 100), ("pay_by_file", 40)])
def test_a_bonus_that_was_paid_by_hand_on_prolific_is_not_paid_again(study, way, pence):
    study.give_code(person := study.finisher)
    study.prolific.pay_by_hand(person.submission, pence)
    getattr(study, way)()
    study.approve()
    assert (study.received(person), study.row(person)["received"]) == (WHOLE, "6.00")


@pytest.mark.slow
@pytest.mark.parametrize("then", ["paid", "discard"])
def test_a_file_that_was_paid_and_not_marked_is_counted_once(study, then):
    study.on_sheet(do="prepare", currency="GBP", part_fees="on")
    study.paste(batch := study.lab.study.payment_batches.get())
    assert "owed less" in study.on_sheet(do="download", batch=batch.id).told
    study.on_sheet(do=then, batch=batch.id)
    study.prolific.time_out((person := study.finisher).submission)
    study.pay_by_file(part_fees="on")
    assert (study.received(person), study.row(person)["received"]) == (WHOLE, "6.00")
    assert study.received(study.leaver) == 0, "Prolific could still add the whole reward."


@pytest.mark.slow
@pytest.mark.parametrize("how", ["leaves", "is removed", "erases"])
def test_a_leaver_sees_one_sum_and_only_when_it_is_final(started, play_round, how):
    study, session = started
    person = study.leaver
    play_round(session, lambda turn: SAME if turn.seat.participant == person.row else None)
    if how == "is removed":
        controls.remove_player(None, person.row.seat)
    else:
        erase(person) if how == "erases" else person.client.post(f"{person.path}leave/", {"action": "stop"})
    study.give_code(person)
    study.prolific.return_submission(person.submission)
    assert total_of(person) is None and "has been scored" in person.page
    study.pay_bonuses()
    assert study.received(person) == 0
    play_round(session)
    study.pay_bonuses()
    assert total_of(person) == f"{study.received(person) / 100:.2f} GBP" and person.row.payments.count() == 1
    assert how == "erases" or study.received(person) == WHOLE


@pytest.mark.slow
@pytest.mark.parametrize("through", ["page", "API"])
def test_an_owner_can_keep_the_id_of_someone_unpaid_whom_they_erase(study, through):
    person, client = study.leaver, study.lab.client
    study.give_code(person)
    if through == "page":
        url = admin_url("participant_erase", person.row.id)
        assert 'name="keep_id" checked' in client.get(url).text
        client.post(url, {"pseudonym": person.row.pseudonym, "keep_id": "on"})
    else:
        until = timezone.now() + timedelta(days=1)
        token = issue_token(study.lab.owner, study.lab.study, "Erasing", until, True)
        url = f"/api/v1/studies/{study.lab.study.slug}/participants/{person.row.pseudonym}/erase/?keep_id=true"
        assert Client().post(url, headers={"Authorization": f"Bearer {token}"}).json()["unpaid"] == 3
    assert person.row.withdrawal and keeps_id(person)
    study.prolific.return_submission(person.submission)
    study.pay_bonuses()
    assert (study.received(person), keeps_id(person)) == (HALF, False)


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_the_page_for_leaving_the_lobby_says_what_is_given_up(make_study, ready, is_cancelled):
    session = lobby.open_next(None, study := make_study(currency="GBP"))
    [person] = ready(study, 1)
    if is_cancelled:
        controls.abort(None, session, "Too few came.")
    assert ("you give up the 2.00 GBP" in person.client.get(f"{person.path}leave/").text) != is_cancelled
    person.client.post(f"{person.path}leave/", {"action": "stop"})
    assert total_of(person) == ("2.00 GBP" if is_cancelled else None)


@pytest.mark.slow
def test_the_home_page_says_that_a_batch_with_no_answer_needs_a_look(make_lab, prolific):
    lab = make_lab()
    lab.owe_waiting_pay()
    lab.press("prepare")
    study = Study(lab, [None])
    assert "2 people are owed 4.00 GBP" in study.needs
    prolific.trouble["pay"] = lambda act: act() and 502
    lab.offer("pay", row=lab.study.payment_batches.get().id)[1]()
    for text in (study.needs, study.checklist):
        assert "1 batch needs a look" in text and "owed 4.00" not in text


@pytest.mark.slow
def test_the_sheet_shows_what_has_become_of_each_submission(study):
    for person in (study.finisher, study.leaver):
        study.give_code(person)
    study.prolific.time_out((late := study.finishers[1]).submission)
    study.prolific.return_submission(study.leaver.submission)
    study.approve()
    study.pay_bonuses()
    for person, state in ((study.finisher, "Approved"), (study.leaver, "Returned"), (late, "Timed-out")):
        assert f"{state} on Prolific" in study.shown_on_sheet(person)
        assert (study.row(person)["state"], study.row(person)["approve_in_prolific"]) == ("paid", "")
        assert "please-return" not in person.send("finish").text
        erase(person)
        assert not keeps_id(person)
        assert not re.search("Approve in Prolific|Ask for a return", study.shown_on_sheet(person))


@pytest.mark.slow
def test_a_lab_with_no_token_records_what_prolific_did_until_all_is_received(study):
    study.lab.press("remove_token")
    first, second, late = study.finishers
    study.prolific.pay_by_hand(second.submission, 25)
    assert "Recorded" in study.record("bonuses", second, bonuses="25") + study.record("bonuses", second, bonuses="0.25")
    assert "Recorded" in study.record("APPROVED", late, reward="5.00") + study.record("TIMED-OUT", late)
    study.record("RETURNED", study.leaver)
    study.pay_by_file(part_fees="on")
    assert "2 people are owed 10.00 GBP" in study.needs

    page = study.lab.client.get(study.sheet_url).text
    everyone = re.search(r'value="([^"]+)"> Tick everyone', page)[1]
    form = {"record": "APPROVED", "who": everyone, "reward": re.search(r'name="reward"[^>]*value="([^"]+)', page)[1]}
    for person in (first, second):
        study.give_code(person)
        study.prolific.approve_by_hand(person.submission)
        assert "Recorded for 2 people" in study.on_sheet(**form).told
    for person in (*study.finishers, study.leaver):
        assert study.row(person)["received"] == study.row(person)["total"] == f"{study.received(person) / 100:.2f}"
    assert "owed" not in study.needs and "Nobody is left to pay" in study.checklist


@pytest.mark.slow
def test_a_record_that_cannot_be_right_is_refused(study, team):
    study.pay_by_file()
    person, entered = study.finisher, LedgerEntry.objects.count()
    theirs = Participant.objects.create(study=team.other, source="prolific", outcome="surplus", waiting_pay=2)
    assert "Tick the people" in study.on_sheet(record="APPROVED", who=theirs.pseudonym, reward="5").told
    assert "is required" in study.record("APPROVED", person)
    assert "pays a reward" in study.record("APPROVED", person, reward="0")
    assert "Enter a number" in study.record("APPROVED", person, reward="NaN")
    assert "Batches have paid 1.00 GBP" in study.record("bonuses", person, bonuses="0.50")
    assert "not known" in study.record("ACTIVE", person)
    assert LedgerEntry.objects.count() == entered


def test_no_file_is_given_while_prolific_cannot_be_read(make_lab, prolific):
    lab = make_lab()
    lab.owe_waiting_pay()
    lab.press("prepare")
    prolific.trouble["submission"] = lambda act: 502
    refused = Study(lab, [None]).on_sheet(do="download", batch=lab.study.payment_batches.get().id)
    assert "cannot tell who has been paid" in refused.told


@pytest.mark.slow
def test_what_prolific_approves_by_itself_is_entered_with_nobody_looking(study, clock, monkeypatch):
    monkeypatch.setattr(tasks.read_submissions, "apply_async", lambda **_: tasks.read_submissions())
    study.give_code(person := study.finisher)
    erase(person)
    study.pay_bonuses()
    study.prolific.three_weeks_pass()
    clock.wait(1)
    assert keeps_id(person), "The hour is not over."
    cache.clear()
    clock.wait(1)
    assert (study.received(person), keeps_id(person)) == (WHOLE, False)


@pytest.mark.slow
def test_a_fee_is_not_due_again_if_a_second_submission_of_theirs_is_approved(study):
    person, prolific = study.finisher, study.prolific
    prolific.time_out(person.submission)
    second = prolific.accept(study.lab.remote.remote_id)
    second["participant"] = person.id
    person.submission = second
    study.give_code(person)
    study.pay_bonuses()
    prolific.three_weeks_pass()
    assert study.received(person) == WHOLE


@pytest.mark.slow
def test_a_fee_that_connect_pays_is_in_no_batch(make_study, visit, wait, play_round, team):
    session = lobby.open_next(None, study := make_study({"admits": "connect"}, rounds=1, point_value="0.25"))
    wait([visit(study, f"?participantId=C{number}").agree().get_ready() for number in range(2)])
    play_round(session)
    client, url = team.client("superuser"), admin_url("play_pay_sheet", study.id)
    approved, rejected = study.participants.all()
    assert client.get(url).text.count("Approve in Connect") == 2
    client.post(url, {"record": "REJECTED", "who": rejected.pseudonym})
    client.post(url, {"do": "prepare"})
    client.post(url, {"do": "paid", "batch": study.payment_batches.get().id})
    assert [each.payments.get().amount for each in (approved, rejected)] == [Decimal("0.50"), Decimal("5.50")]
    client.post(url, {"record": "APPROVED", "who": approved.pseudonym, "reward": "5.00"})
    assert "Nobody is left to pay" in client.get(admin_url("studies_study_change", study.id)).text


@pytest.mark.slow
@pytest.mark.parametrize("has_journal", [True, False])
def test_bonuses_are_not_paid_again_after_a_restore(restorable, make_lab, prolific, has_journal):
    lab = make_lab()
    ids, archive = lab.owe_waiting_pay(), restorable.back_up()
    (study := Study(lab, [None])).pay_bonuses()
    restorable.restore(archive, journal=has_journal)
    lab.client.force_login(lab.owner, backend="django.contrib.auth.backends.ModelBackend")
    suspension.lift(lab.owner, lab.study)
    study.pay_bonuses()
    assert prolific.received == dict.fromkeys(ids, 200) and "Nobody is left to pay" in study.checklist
