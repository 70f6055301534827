import pytest
from django.urls import reverse
from django.utils import timezone

from governance.package.tables import TABLES
from sessions.models import Turn
from studies.models import Membership

TURNS = "/api/v1/studies/ours/turns/"
OVERSIGHT = {"protocol", "approved_endpoints", "amendments", "consent_versions", "consents", "withdrawals", "audit_log"}
DESIGN = {"conditions", "parts", "designs", "questions", "codes"}


def pages(client, address):
    while address:
        page = client.get(address).json()
        yield page["results"]
        address = page["next"]


@pytest.mark.slow
@pytest.mark.parametrize("role", [role for role in Membership.Role.values if role != "coder"])  # who holds no token
def test_each_role_reads_its_own_tables_as_json_and_csv_alike(collected, team, api, read_csv, role):
    client, names = api(role), {table.name for table in TABLES}
    allowed = {"owner": names, "auditor": OVERSIGHT | DESIGN}.get(role, names - OVERSIGHT)
    assert set(client.get("/api/v1/studies/ours/").json()["tables"]) == allowed
    for name in names:
        address = reverse(f"api:{name}", args=["ours"])
        as_csv, as_json = client.get(address, {"format": "csv"}), client.get(address)
        assert as_csv.status_code == as_json.status_code == (200 if name in allowed else 403)
        if name in allowed:
            content = as_csv.getvalue()
            assert [list(row) for row in read_csv(content)] == [list(row) for row in as_json.json()["results"]]
            assert not any(secret.encode() in content + as_json.content for secret in (team.secret, "zzid"))


def test_pages_neither_repeat_nor_skip_a_row_while_rows_arrive(collected, api):
    late = Turn.objects.filter(session=collected.session).order_by("id")[0]
    Turn.objects.filter(id=late.id).update(settled_at=None)
    texts = []
    for rows in pages(api("analyst"), f"{TURNS}?limit=13"):
        texts += [row["text"] for row in rows]
        Turn.objects.filter(id=late.id).update(settled_at=timezone.now())
    assert texts == collected.texts[1:]


def test_an_auditor_sees_who_exported(collected, api):
    api("analyst").get(TURNS)
    (entry,) = api("auditor").get("/api/v1/studies/ours/audit-log/?action=data exported").json()["results"]
    assert (entry["actor"], entry["details"]["what"]) == ("analyst", "turns")


def test_paging_through_the_audit_log_ends(collected, api):
    entries = [
        row["entry"] for rows in pages(api("auditor"), "/api/v1/studies/ours/audit-log/?limit=1") for row in rows
    ]
    assert entries == list(collected.study.audit_entries.values_list("id", flat=True))


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("round=2", 4),
        ("round_min=2&round_max=4&kind=agent", 3),
        ("status=missed", 1),
        ("session=s1&condition=A&player=P1&excluded=false", 10),
        ("condition=B", 0),
        ("rehearsal=true", 0),
        ("answered_at_after=2020-01-01T00:00Z", 39),
        ("answered_at_before=2020-01-01", 0),
    ],
)
def test_filters_hold_for_json_and_csv(collected, api, read_csv, query, count):
    client = api("analyst")
    page = client.get(f"{TURNS}?{query}").json()
    assert page["count"] == len(page["results"]) == count
    assert len(read_csv(client.get(f"{TURNS}?{query}", headers={"Accept": "text/csv"}).getvalue())) == count


def test_a_query_that_cannot_be_used_is_refused_with_its_cause(team, api):
    client = api("owner")
    for query, cause in {
        "sesion=s1": "Did you mean 'session'?",
        "round=1&round=2": "only once",
        "round=x": "round: A valid integer",
        f"cursor={10**30}": "cursor:",
        "limit=10001": "limit:",
        "session=%00": "Null characters",
        "format=xml": "format:",
        "text=fox": "Unknown parameter",
    }.items():
        response = client.get(f"{TURNS}?{query}")
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), query
    assert client.get("/api/v1/studies/ours/participants/?recruitment_id=zzid0").status_code == 400


def test_identifiers_come_only_on_request_with_the_right_and_are_logged(collected, api):
    address = "/api/v1/studies/ours/participants/?level=identified"
    assert api("experimenter").get(address).status_code == 403
    assert api("owner").get(address).json()["results"][0]["recruitment_id"] == "zzid0"
    entry = collected.study.audit_entries.last()
    assert (entry.actor, entry.details) == ("owner", {"what": "participants", "level": "identified", "format": "json"})


def test_the_strict_level_drops_text_and_clock_times(collected, api):
    row = api("analyst").get(f"{TURNS}?level=deidentified").json()["results"][0]
    assert {"similarity", "seconds"} <= row.keys()
    assert not {"text", "opened_at", "answered_at"} & row.keys()
