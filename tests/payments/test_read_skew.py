"""An account is read in several queries, and its player can leave between any two of them."""

from decimal import Decimal
from itertools import count

import pytest
from django.db import connection

from payments.ledger import account_of, accounts, enter_owed
from sessions.engine import controls
from sessions.models import Seat
from studies.models import Participant, Study
from tests.payments.test_ledger import from_prolific


@pytest.mark.parametrize("queries_before", range(1, 8))
def test_someone_who_leaves_while_the_pay_sheet_is_read_is_paid_as_a_leaver(
    queries_before, clock, team, make_session, play_round
):
    Study.objects.update(origin="demo")
    team.study.refresh_from_db()
    session = make_session(study=team.study, name="Paid", rounds=2, currency="GBP")
    person, queries = from_prolific(session)[0], count()
    play_round(session)
    seat = Seat.objects.filter(participant=person)
    seat.update(total=50)

    def leave_meanwhile(execute, *query):
        if next(queries) == queries_before:
            seat.update(total=0)  # Their last round loses them their points.
            controls.remove_player(None, seat.get())
        return execute(*query)

    with connection.execute_wrapper(leave_meanwhile):
        [account] = accounts(Participant.objects.filter(id=person.id))
    enter_owed([account])

    assert seat.get().left_at and not account.needs_approval
    assert account_of(person).owed.total == Decimal("2.50")
