from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.db import connection, transaction

from language.errors import InputError
from studies import audit
from studies.design import create_study
from studies.models import AuditEntry, AuditHead, Study


@pytest.fixture
def log(db):
    for number in range(1, 6):
        audit.record(None, "tried", None, number=number)


def sql(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement.replace("LOG", AuditEntry._meta.db_table))


def test_the_command_prints_a_head_that_later_checks_accept(log):
    call_command("verify_audit", stdout=(printed := StringIO()))
    head = printed.getvalue().split()[-1]
    assert head == f"5:{AuditEntry.objects.last().hash}"
    audit.record(None, "later", None)
    assert audit.verify(head).number == 6


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE LOG SET actor = 'someone' WHERE id = 3", "entry 3 was altered"),
        ("UPDATE LOG SET action = 'other' WHERE id = 5", "entry 5 was altered"),
        ("""UPDATE LOG SET details = '{"number": 9}' WHERE id = 1""", "entry 1 was altered"),
        ("UPDATE LOG SET at = '2020-01-01 00:00:00' WHERE id = 2", "entry 2 was altered"),
        ("UPDATE LOG SET study_id = 7 WHERE id = 2", "entry 2 was altered"),
        ("DELETE FROM LOG WHERE id = 1", "entry 1 is missing"),
        ("DELETE FROM LOG WHERE id = 4", "entry 4 is missing"),
        ("DELETE FROM LOG WHERE id > 3", "ends at entry 3, but had reached 5"),
        ("DELETE FROM LOG", "ends at entry 0"),
    ],
)
def test_tampering_is_found(log, statement, fault):
    sql(statement)
    with pytest.raises(InputError, match=fault):
        call_command("verify_audit")


def test_only_a_noted_head_shows_a_careful_rewrite(log):
    noted = str(audit.head())
    sql("DELETE FROM LOG WHERE id = 5")
    AuditHead.objects.update(number=4, hash=AuditEntry.objects.last().hash)
    assert audit.verify().number == 4
    with pytest.raises(InputError, match="had reached 5"):
        audit.verify(noted)
    audit.record(None, "forged", None)
    with pytest.raises(InputError, match="rewritten"):
        audit.verify(noted)
    with pytest.raises(InputError, match="A head is"):
        audit.verify("five")


def test_entries_refuse_change_and_deletion(log):
    entry, entries = AuditEntry.objects.first(), AuditEntry.objects.all()
    for attempt in (entry.save, entry.delete, entries.delete, lambda: entries.update(actor="x")):
        with pytest.raises(PermissionDenied):
            attempt()


def test_a_change_that_rolls_back_leaves_no_entry_and_no_gap(log):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        audit.record(None, "undone", None)
        raise ZeroDivisionError
    audit.record(None, "kept", None)
    assert audit.verify().number == 6


def test_the_chain_survives_awkward_details_and_a_deleted_study(db):
    study = create_study(None, Study(name="Gone", slug="gone"))
    audit.record(
        None, "tried", study, big=1e22, small=1e-9, zero=-0.0, whole=2.0, nan=float("nan"), text="é🦊", b={2: 1}
    )
    study.delete()
    assert audit.verify().number == 2


@pytest.mark.django_db(transaction=True)
def test_concurrent_writers_make_one_chain():
    def write(writer):
        for number in range(10):
            audit.record(None, "tried", None, writer=writer, number=number)
        connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert audit.verify().number == 80
