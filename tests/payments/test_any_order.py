"""In any order of events, each person ends with the final sum that they were shown, and keeps their id until then.

The money that reaches people is counted outside the ledger: in the books of the stand-in for Prolific, and for those
who are paid directly, from the batches. Prolific pays its whole reward to a leaver who does not return their
submission. So the site must never send more than is left, and only such a leaver may end with more.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.db import transaction
from django.test import Client
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from governance import erasure, retention
from language.errors import InputError
from payments import receipts, suspension
from payments.batches import discard, mark_paid, prepare_batches
from payments.ledger import accounts
from payments.models import LedgerEntry
from payments.prolific import bonus_files, bonuses, review, sync
from payments.prolific.bonus_files import bonus_file
from payments.sheet import payees
from portal.participant.route import catch_up
from portal.payments import counts
from questionnaires.own_rounds import ratings_for
from sessions.engine import controls
from sessions.game import Move
from sessions.models import Seat, Turn
from sessions.seating import departures, itinerary, lobby
from studies.models import Participant, Recruitment, Study
from studies.participants import recruitment, steps
from tests.fixtures.play import submit

ANYONE = st.integers(0, 11)
SAME = "A fox that sits."
TEXTS = st.sampled_from([SAME, SAME, "Quarterly tax returns"])
REWARD = 600
OPEN = ("ACTIVE", "AWAITING REVIEW")
RULES = {"admits": "anyone", "wait_minutes": 2, "screening": "automatic", "screening_pay": "0.50"}
BEFORE_GAME = ["consent", "screening", "before", "instructions", "lobby"]
AFTER_GAME = ["after", "ratings", "debrief", "exit"]


class Lab(RuleBasedStateMachine):
    """Amounts are in pence, and people are known by their pseudonyms."""

    def __init__(self, make_lab, prolific, clock, reached, pacing, has_token, restorable=None, has_journal=True):
        super().__init__()
        self.undo = None if restorable else transaction.savepoint()
        self.make_lab, self.prolific, self.clock, self.reached = make_lab, prolific, clock, reached
        self.pacing, self.has_token, self.restorable, self.has_journal = pacing, has_token, restorable, has_journal
        self.submissions, self.paid_directly, self.pasted, self.gave_up_id = {}, Counter(), set(), set()
        self.shown, self.codes, self.entries, self.study, self.archive = {}, {}, [], None, None

    @initialize(
        rounds=st.integers(1, 2),
        prorates=st.booleans(),
        direct=st.sampled_from([1, 0]),
        texts=st.lists(TEXTS, max_size=7),
    )
    def start(self, rounds, prorates, direct, texts):
        session = self.open_study(4, rounds, prorates)
        for number in range(4):
            self.join(is_direct=number < direct, as_far_as="lobby")
        lobby.start_now(None, session)
        self.answer(texts[:4])
        self.answer(texts[4:])

    def open_study(self, seats, rounds, prorates):
        lab = self.make_lab(draft=False, seats=seats, rounds=rounds, drop_after=2, pacing=self.pacing)
        self.study, self.owner = lab.study, lab.owner
        self.design()
        for stage in ("before", "after"):
            asked = self.study.questionnaires.create(stage=stage, title="About you", rates_rounds=stage == "after")
            asked.questions.create(key=f"mood_{stage}", kind="text", text="How are you?")
        Recruitment.objects.filter(study=self.study).update(prorates_base_fee=prorates, **RULES)
        assert "is a draft" in lab.create_draft().told
        self.remote_id = lab.remote.remote_id
        if not self.has_token:
            self.study.prolific_token.delete()
            self.study.prolific_studies.all().delete()
        return lobby.open_next(None, self.study)

    def design(self):
        """A study with parts adds them here."""

    def pick(self, rows, number):
        rows = list(rows.order_by("id"))
        return rows[number % len(rows)] if rows else None

    def person(self, number):
        return self.pick(self.study.participants, number)

    def submission(self, number):
        return list(self.submissions.values())[number % len(self.submissions)]

    def received(self, name):
        submission = self.submissions.get(name)
        return self.prolific.received[submission["participant"]] if submission else self.paid_directly[name]

    @property
    def accounts(self):
        return {each.participant.pseudonym: each for each in accounts(self.study.participants.all())}

    @property
    def unpaid_batches(self):
        return self.study.payment_batches.filter(paid_at=None)

    # What participants do.

    @precondition(lambda self: not self.archive)  # A restore does not bring back those who came after the backup.
    @rule(is_direct=st.booleans(), as_far_as=st.sampled_from([*BEFORE_GAME, "screened_out"]))
    def join(self, is_direct, as_far_as):
        is_direct &= self.has_journal  # With no journal, only the lab's own books would have a direct payment.
        submission = None if is_direct else self.prolific.accept(self.remote_id)
        link = submission and recruitment.read_link(self.study, dict(parse_qsl(urlsplit(submission["link"]).query)))
        person = recruitment.admit(self.study, link)
        if submission:
            self.submissions[person.pseudonym] = submission
        if as_far_as == "lobby":
            lobby.enter(person)
        elif as_far_as == "screened_out":
            steps.leave(person, Participant.Outcome.SCREENED_OUT)
        else:
            steps.move(person, Participant.Step(as_far_as))

    @rule(texts=st.lists(TEXTS | st.none(), min_size=4, max_size=4))
    def answer(self, texts):
        turns = Turn.objects.filter(session__study=self.study, status="open").order_by("id")
        for turn, text in zip(turns, texts, strict=False):
            if text:
                submit(turn, Move(text))

    @rule()
    def miss(self):
        self.clock.wait(91)

    @rule(number=ANYONE)
    def leave(self, number):
        Client().post(f"{self.person(number).path}leave/", {"action": "stop"})

    @rule(number=ANYONE)
    def turn_a_page_after_the_game(self, number):
        catch_up(person := self.person(number))
        if person.step in ("after", "ratings"):
            itinerary.move_on(person)

    @rule(number=ANYONE, gives_code=st.booleans())
    def see_last_page(self, number, gives_code):
        person = self.person(number)
        if not (person.outcome or person.step in AFTER_GAME):
            return
        departures.finish(person)
        name, page = person.pseudonym, Client().get(person.path).text
        code, total = re.search(r'id="code">([^<]+)', page)[1], re.search(r'id="total">([\d.]+)', page)
        assert self.codes.setdefault(name, code) == code, "A code never changes."
        if "pay-pending" not in page:
            pence = Decimal(total[1]) * 100 if total else 0
            assert self.shown.setdefault(name, pence) == pence, "They see one final sum."
        if gives_code and name in self.submissions:
            self.prolific.enter_code(self.submissions[name], code)

    @rule(number=ANYONE, by=st.sampled_from(["themselves", "an owner"]), keeps_id=st.sampled_from([True, True, False]))
    def erase(self, number, by, keeps_id):
        person = self.person(number)
        if by == "an owner":
            erasure.erase(self.owner, person, keeps_id)
        else:
            Client().post(f"{person.path}leave/", {"action": "erase"} | ({"keep_id": "on"} if keeps_id else {}))
        if not keeps_id:
            self.gave_up_id.add(person.pseudonym)

    # What happens on Prolific.

    @rule(number=ANYONE, event=st.sampled_from(["time_out", "return_submission", "reject"]))
    def close_submission(self, number, event):
        self.reached["closed"] += getattr(self.prolific, event)(self.submission(number))

    @rule()
    def three_weeks_pass(self):
        self.prolific.three_weeks_pass()

    @rule(number=ANYONE, most=st.sampled_from([10, 1000]))
    def type_a_bonus_into_prolific(self, number, most):
        self.prolific.catch_up()
        name = list(self.submissions)[number % len(self.submissions)]
        account, submission = self.accounts[name], self.submissions[name]
        if account.owed.is_final and (pence := min(most, self.room(account))) > 0:
            self.prolific.pay_by_hand(submission, int(pence))
            self.reached["typed"] += 1

    def room(self, account):
        """How much a bonus can be without overpaying them, given the reward that their code is still to bring."""
        person = account.participant
        is_open = person.pseudonym in self.submissions and self.submissions[person.pseudonym]["status"] in OPEN
        coming = {"": REWARD, "finished": REWARD, "screened_out": 50}.get(person.completion_outcome, 0) * is_open
        return account.owed.total * 100 - self.received(person.pseudonym) - coming

    # What researchers do.

    @rule(number=ANYONE)
    def remove(self, number):
        with suppress(InputError):
            controls.remove_player(None, self.pick(Seat.objects.filter(session__study=self.study), number))

    @rule()
    def abort(self):
        with suppress(InputError):
            controls.abort(None, self.study.sessions.firsts().get(), "Enough.")

    def look_at_prolific(self):
        """Without a token they record what has changed there. With one, the site has to look for itself."""
        if self.has_token:
            return
        for name, account in self.accounts.items():
            if name not in self.submissions or not account.owed.is_final:
                continue
            person, submission = self.study.participants.filter(pseudonym=name), self.submissions[name]
            listed = Decimal(sum(submission["bonus_payments"]))
            if submission["status"] not in (*OPEN, account.status):
                reward = (self.received(name) - listed) / 100
                receipts.record_submissions(None, self.study, person, submission["status"], reward)
            if listed / 100 != account.paid:
                receipts.record_bonuses(None, self.study, person, listed / 100)

    @rule(with_part_fees=st.booleans())
    def prepare(self, with_part_fees):
        people = payees(self.study)
        self.look_at_prolific()
        with suppress(InputError):
            bonus_files.prepare_batches(None, self.study, people, with_part_fees=with_part_fees, currency="GBP")

    @rule(number=ANYONE)
    def discard(self, number):
        """Even one whose file they have pasted into Prolific."""
        if batch := self.pick(self.unpaid_batches.filter(sent_at=None), number):
            discard(None, batch)

    @rule(number=ANYONE, marks_it=st.booleans())
    def pay_by_file(self, number, marks_it):
        """They do not remember whether they have pasted this file before."""
        if not (batch := self.pick(self.unpaid_batches.filter(sent_at=None), number)):
            return None
        if batch.channel == "direct":
            for name, amount in batch.payments.values_list("participant__pseudonym", "amount"):
                self.paid_directly[name] += amount * 100
            self.reached["direct"] += 1
            return mark_paid(None, batch)
        self.look_at_prolific()
        with suppress(InputError):
            file, by_id = bonus_file(None, batch), {e["participant"]: e for e in self.submissions.values()}
            lines = [(by_id[who], int(Decimal(amount) * 100)) for who, amount in csv.reader(file.splitlines())]
            self.check_room(lines)
            for submission, pence in lines:
                self.prolific.pay_by_hand(submission, pence)
            self.pasted.add(batch.created_at)
            self.reached["file"] += 1
        if marks_it and batch.created_at in self.pasted:
            with suppress(InputError):  # A restore has undone its download.
                mark_paid(None, batch)
        return None

    def check_room(self, lines):
        names, now = {each["id"]: name for name, each in self.submissions.items()}, self.accounts
        for submission, pence in lines:
            assert pence <= self.room(now[names[submission["id"]]]), "The site never sends more than is left."

    @precondition(lambda self: self.has_token)
    @rule(outcome=st.sampled_from(["paid", "paid", "paid later", "paid with no answer", "no answer"]))
    def pay_through_prolific(self, outcome):
        self.prolific.catch_up()
        with suppress(InputError):
            bonuses.prepare(self.owner, self.study)
        for batch in self.unpaid_batches.filter(channel="prolific", sent_at=None, downloaded_at=None):
            with suppress(InputError):
                seal = bonuses.quote_bonus(self.owner, batch).seal
                batch.refresh_from_db()
                self.check_room(self.prolific.bonuses[batch.bonus_id])
                self.prolific.is_slow = outcome == "paid later"
                if "no answer" in outcome:
                    self.prolific.trouble["pay"] = lambda act: (outcome == "no answer" or act()) and 502
                self.reached[outcome] += 1
                bonuses.pay(self.owner, batch, seal)
            self.prolific.is_slow = False
            self.prolific.trouble.clear()

    @rule()
    def settle(self):
        """They would rather pay again, and mark it as paid only if the site objects."""
        for batch in self.unpaid_batches.exclude(sent_at=None):
            self.prolific.catch_up()
            self.clock.skip(1801)
            try:
                bonuses.settle(self.owner, batch, was_paid=False)
            except InputError:
                bonuses.settle(self.owner, batch, was_paid=True)

    @rule()
    def approve(self):
        if self.has_token:
            with suppress(InputError):
                remote = self.study.prolific_studies.get()
                review.approve(self.owner, remote, review.quote_approval(self.owner, remote).seal)
                self.reached["approved"] += 1
            return
        self.look_at_prolific()
        for name, account in self.accounts.items():
            if account.needs_approval and account.has_finished and self.submissions[name]["status"] == OPEN[1]:
                self.reached["approved"] += self.prolific.approve_by_hand(self.submissions[name])

    @rule()
    def apply_retention(self):
        retention.apply_retention()

    @precondition(lambda self: self.restorable and not self.archive)
    @rule()
    def back_up(self):
        """Play that follows a backup is lost by a restore, so it is made when everyone's sum is final."""
        self.end_play()
        self.archive = self.restorable.back_up(self.study.slug)

    @precondition(lambda self: self.archive)
    @rule()
    def restore(self):
        self.restorable.restore(self.archive, journal=self.has_journal)
        self.entries = []
        assert suspension.is_suspended(self.study) != self.has_journal
        if not self.has_journal:
            with pytest.raises(InputError, match="is suspended"):
                prepare_batches(None, self.study, payees(self.study))
            self.prolific.catch_up()
            suspension.lift(self.owner, self.study)
            self.gave_up_id &= {name for name, each in self.accounts.items() if not each.identifier}
            self.archive = None

    @invariant()
    def holds(self):
        ours = LedgerEntry.objects.filter(participant__study=self.study)
        entries = list(ours.values_list("id", "participant__pseudonym", "kind", "amount"))
        assert entries[: len(self.entries)] == self.entries
        self.entries, now = entries, self.accounts
        for name, account in now.items():
            total = account.owed.total if account.owed.is_final else 0
            entered = sum(amount for _, who, kind, amount in entries if (who, kind) == (name, "owed"))
            assert entered == total, "It is entered before anyone asks."
            assert self.shown.get(name, total * 100) == total * 100, "What was shown is what is owed."
            if name in self.submissions.keys() - self.gave_up_id and not account.identifier:
                self.prolific.catch_up()
                assert account.owed.is_final and self.received(name) >= total * 100, "The id stays until they are paid."
        is_sure = [each for each in now.values() if not any(line.batch.sent_at for line in each.pending)]
        unpaid = sum(each.unpaid for each in is_sure if each.owed.is_final and not each.is_unreachable)
        debts = counts.debts(Study.objects.filter(id=self.study.id))[self.study.id]
        assert sum(debt.amount for debt in debts) == unpaid, "The home page and the sheet agree."

    def teardown(self):
        try:
            if self.study:
                self.pay_everyone()
        finally:
            if self.undo:
                transaction.savepoint_rollback(self.undo)

    def end_play(self):
        self.abort()
        self.clock.wait(180)
        for person in self.study.participants.filter(outcome="", seat=None):
            departures.stop(person)

    def pay_everyone(self):
        """People see their last page, Prolific closes what is open, and the lab pays what the site says is left."""
        self.end_play()
        for number in range(self.study.participants.count()):
            self.see_last_page(number, gives_code=number % 3 > 0)
        self.approve()
        self.close_submission(0, "time_out")
        self.type_a_bonus_into_prolific(0, most=10)
        for submission in self.submissions.values():
            if submission["return_requested"]:
                self.prolific.return_submission(submission)
        self.three_weeks_pass()
        if self.restorable:
            if not self.archive:
                self.back_up()
            self.pay_the_rest()
            self.restore()
        self.pay_the_rest()
        self.apply_retention()
        self.holds()
        for name, account in self.accounts.items():
            if name in self.gave_up_id and name in self.submissions:
                continue
            got_whole_reward = name in self.submissions and self.submissions[name]["status"] == "APPROVED"
            if got_whole_reward and not account.has_finished:
                assert self.received(name) >= self.shown[name]
            else:
                assert self.received(name) == self.shown[name]
            is_erased = hasattr(account.participant, "withdrawal")
            assert not account.unpaid and not (is_erased and account.identifier and self.shown[name])

    def pay_the_rest(self):
        self.settle()
        while self.unpaid_batches.exists():
            self.discard(0)
        if self.has_token:
            self.pay_through_prolific("paid")
        self.prepare(with_part_fees=True)
        for _ in self.unpaid_batches.all():
            self.pay_by_file(0, marks_it=True)
        if self.has_token:
            sync.refresh(self.owner, self.study)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "by", "pacing"),
    [
        ("through Prolific", "themselves", "lockstep"),
        ("by file", "an owner", "flow"),
        ("directly", "themselves", "flow"),
    ],
)
def test_the_promises_hold_after_an_erasure_at_each_page(make_lab, prolific, clock, way, by, pacing):
    """One person is erased at each page with their id kept, and one more in the lobby when their wait is over."""
    lab = Lab(make_lab, prolific, clock, Counter(), pacing, has_token=way == "through Prolific")
    session, expected = lab.open_study(seats=6, rounds=2, prorates=True), {}

    def erase(number, page, fee, outcome):
        assert f'data-step="{page}"' in Client().get(lab.person(number).path).text
        lab.erase(number, by, keeps_id=True)
        expected[number] = fee, recruitment.completion_code(lab.study, outcome)

    for number, page in enumerate(BEFORE_GAME):
        lab.join(way == "directly" and number > 0, as_far_as=page)
        erase(number, page, 0, "withdrawn")
    lab.join(way == "directly", as_far_as="lobby")
    clock.skip(120)
    lab.erase(5, by, keeps_id=True)
    expected[5] = 200, recruitment.completion_code(lab.study, "lobby_timeout")

    for _ in range(6):
        lab.join(way == "directly", as_far_as="lobby")
    lobby.start_now(None, session)
    lab.answer([SAME] * 6)
    erase(6, "game", REWARD / 2, "withdrawn")
    lab.answer([SAME] * 5)
    # The ratings come first, since a round is rated only while the partner's text is there.
    finishers = sorted(range(7, 11), key=lambda number: not ratings_for(lab.person(number).seat))
    for number, page in zip(finishers, ["ratings", "after", "debrief", "exit"], strict=True):
        while page != "after" and lab.person(number).step not in (page, "debrief"):
            lab.turn_a_page_after_the_game(number)
        if page == "exit":
            lab.see_last_page(number, gives_code=False)
        erase(number, page, REWARD, "finished")

    lab.pay_the_rest()  # The points go first, and no id may go with them while its fee is still to come.
    lab.apply_retention()
    lab.holds()
    lab.pay_everyone()
    for number, (fee, code) in expected.items():
        person = lab.person(number)
        points = person.seat.total if hasattr(person, "seat") else 0
        assert (lab.shown[person.pseudonym], lab.codes[person.pseudonym]) == (fee + 25 * points, code)
        assert person.withdrawal


def try_orders(examples, steps, *arguments, lab=Lab, **options):
    reached = Counter()
    run_state_machine_as_test(
        seed(1)(lambda: lab(*arguments, reached, **options)),
        settings=settings(
            max_examples=examples,
            stateful_step_count=steps,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    return set(+reached)


@pytest.mark.slow
@pytest.mark.parametrize(("pacing", "has_token"), [("lockstep", True), ("flow", False)])
def test_the_promises_hold_in_any_order(make_lab, prolific, clock, pacing, has_token):
    reached = try_orders(4, 30, make_lab, prolific, clock, pacing=pacing, has_token=has_token)
    assert {"paid" if has_token else "file", "direct", "approved", "closed", "typed"} <= reached


@pytest.mark.slow
@pytest.mark.parametrize(("pacing", "has_token", "has_journal"), [("flow", True, False), ("lockstep", False, True)])
def test_the_promises_hold_across_a_restore(restorable, make_lab, prolific, clock, pacing, has_token, has_journal):
    """Either Prolific or the journal has to say who was paid since the backup."""
    lab = {"pacing": pacing, "has_token": has_token, "restorable": restorable, "has_journal": has_journal}
    assert ("paid" if has_token else "file") in try_orders(2, 20, make_lab, prolific, clock, **lab)
