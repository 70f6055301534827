"""Every admin and API route, tried by each role, an outsider and a stranger, while a second study holds data."""

import io
import re
import zipfile
from datetime import timedelta
from itertools import product
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.contrib import admin
from django.contrib.contenttypes.models import ContentType
from django.core.cache import cache
from django.db import connection, transaction
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from accounts.tokens import issue_token
from analysis.models import Analysis, Result, TranscriptUpload
from calls.models import ModelCall
from governance import erasure, ethics
from sessions.models import Replay, Turn
from studies import audit
from studies.design import freeze
from studies.models import Participant, Study, User
from studies.ownership import study_path, with_replays, within
from studies.stimuli.figures import find_figure
from tests.portal.routes import ANYONE, OWNER, READERS, ROUTES, SUPERUSER, TEAM, Route

WRITE = re.compile(r'\s*(?:INSERT INTO|UPDATE|DELETE FROM) "(\w+)"')
# Once these routes have checked the right, they refuse an empty request or a study that has nothing for them.
NEEDS_INPUT = re.compile("copy_study|open_session|estimate|_coding|draw_sample|upload_labels|_replay|replay_")
MISSING = 987_654


def patterns(resolver=None, prefix="", namespace=""):
    for each in (resolver or get_resolver()).url_patterns:
        address = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from patterns(each, address, f"{each.namespace}:" if each.namespace else namespace)
        elif not address.startswith(("p/", "join/", "health/")):  # participants have no account
            yield each.name and namespace + each.name, address, each


PATTERNS = {name: address for name, address, _ in patterns() if name}


def test_every_route_is_known():
    assert sorted(PATTERNS.keys() - ROUTES.keys()) == [], "Say in tests/portal/routes.py who may use these."
    assert sorted(ROUTES.keys() - PATTERNS.keys()) == [], "These routes no longer exist."
    # Django's own unnamed routes only redirect: to a change page, to add a slash, or from the front page.
    unnamed = [each.lookup_str for name, _, each in patterns() if not name]
    assert {view for view in unnamed if not view.startswith("django.")} == set()


@pytest.fixture
def world(team, coder, make_session, play_round, approve, leave_traces):
    """Both studies with a row of every kind. Ours is marked by what each role must not see; theirs by the secret."""
    Study.objects.update(origin="demo")  # so that both can play before anyone has consented
    for study, owner, mark in ((team.study, team.owner, "ours"), (team.other, team.outsider, team.secret)):
        study.refresh_from_db()
        response, name = f"{mark}-response", f"{mark}-design"
        study.conditions.filter(sessions=None).update(name=name)
        session = make_session(study=study, name=f"{name} played", game="opinion", seats=3, agents=1)
        play_round(session, response, 1)
        first, second = (seat.turns.first() for seat in session.seats.filter(kind="human"))
        Turn.objects.filter(id=first.id).update(partner=second.seat)
        ModelCall.objects.create(turn=session.turns.filter(seat__kind="agent").first(), reply=response)
        Study.objects.filter(id=study.id).update(origin="designed")
        study.refresh_from_db()
        approve(study)
        person = Participant.objects.get(id=first.seat.participant_id)
        leave_traces(person, response, f"{mark}-identifier")
        erasure.withdraw(Participant.objects.create(study=study))
        study.figures.create(name=name, png=find_figure(None, "tangram-1").png)
        study.slots.create(starts_at=timezone.now())
        study.payment_batches.create(channel="prolific", currency="USD").payments.create(participant=person, amount=1)
        apps.get_model("studies.Recruitment").objects.get_or_create(study=study)
        apps.get_model("play.Sweep").objects.create(study=study)
        freeze.design_changed(owner, study, name, name)
        issue_token(owner, study, name, timezone.now() + timedelta(days=1))
        TranscriptUpload.objects.create(user=owner, name=name, slug=f"{mark}-upload", transcript=b"")
        Analysis.objects.get_or_create(study=study)
        stored = {"provenance": {"packages": {}}, "curves": {}, "data": f'{{"sessions": {{}}, "said": "{response}"}}'}
        derived = Study.objects.create(name=name, slug=f".{mark}", origin="replay", source=study)
        Replay.objects.create(study=derived, mode="rerun", sources=[session.name])
        derived.sweeps.create(status="finished")
        for each in (study, derived):
            Result.objects.create(study=each, version=0, computed_at=timezone.now(), report=response, **stored)
    Study.objects.filter(id=team.study.id).update(name="ours-design")
    team.study.team.create(user=User.objects.create(username="ours-member"), role="auditor")

    def row(label):
        rows = apps.get_model(label)._default_manager.order_by("pk")
        if study_path(rows.model):
            ours = Study.objects.filter(id=team.study.id)
            rows = within(rows, with_replays(ours) if rows.model is Replay else ours)
        return (rows.filter(recruitment_id__isnull=False) if rows.model is Participant else rows).first()

    secrets = [*Participant.objects.values_list("token", flat=True), team.owner.api_tokens.get().sha256]
    return SimpleNamespace(team=team, row=row, secrets=secrets, clients={})


def address(name, route, row, missing=False):
    pk = MISSING if missing else row and row.pk
    known = {"pk": pk, "object_id": pk, "id": pk, "study_id": pk} | route.arguments
    if row:
        known["slug"] = "missing" if missing else "ours"
        known["pseudonym"] = getattr(row, "pseudonym", None)
        known["content_type_id"] = ContentType.objects.get_for_model(row).id
    wanted = re.findall(r"<(?:\w+:)?(\w+)>", PATTERNS[name])
    return f"{reverse(name, kwargs={key: known[key] for key in wanted})}?{route.query.format(pk=pk)}"


def body(response):
    content = response.getvalue()
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(archive.read(name) for name in archive.namelist())
    return content.decode(errors="replace") + str(response.headers)


def visit(world, who, method, url, form=None, **headers):
    """The status, the text and the tables written to. The visit is then undone."""
    written = []

    def note(execute, sql, *rest):
        if (found := WRITE.match(sql)) and found[1] != "governance_requestcount":  # a refused request counts too
            written.append(found[1])
        return execute(sql, *rest)

    if who not in world.clients:
        world.clients[who] = world.team.client(who)
    client = world.clients[who]
    cookies = client.cookies.output(attrs=[], header="", sep=";")
    cache.clear()
    with transaction.atomic(), connection.execute_wrapper(note):
        response = getattr(client, method)(url, form if method == "post" else None, headers=headers)
        text, status = body(response), response.status_code
        logged = {
            "logged_view": bool(written) and ethics.identifier_views(world.team.study).exists(),
            "logged_export": bool(written) and world.team.study.audit_entries.filter(action=audit.EXPORTED).exists(),
        }
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.load(cookies)
    if status == 302 and response.url.startswith("/admin/login/?next"):
        status = 401
    return SimpleNamespace(status=status, text=text, written=set(written), **logged)


def leaks(world, who, seen):
    """What this person was shown and should not have been."""
    forbidden = {"ours-design": TEAM, "ours-response": READERS, "ours-identifier": OWNER}
    if who == "coder":  # who shares a study with these, and must learn of neither its team nor its address
        forbidden |= dict.fromkeys(("ours-member", "studies/ours/"), ())
    forbidden |= {world.team.secret: {"outsider", "superuser"}} | dict.fromkeys(world.secrets, ())
    found = [f"shows {mark}" for mark, allowed in forbidden.items() if who not in allowed and mark in seen.text]
    if "ours-identifier" in seen.text and not seen.logged_view:
        found.append("shows an identifier without logging it")
    if "attachment" in seen.text and "ours-response" in seen.text and not seen.logged_export:
        found.append("exports without logging it")
    return found


def attempts(route):
    """Each role reads every page, and posts wherever it may not. Posting by right is left to each page's own tests."""
    if route.get == ANYONE:
        return [("stranger", "get", True)]
    roles = sorted(ANYONE if route.get == SUPERUSER else ANYONE - SUPERUSER)
    reads = [(who, "get", who in route.get) for who in roles if route.get or not route.post]
    posts = [(who, "post", who in route.post) for who in roles if not (route.get and who in route.post)]
    return reads + (posts if route.post != route.get or route.form else [])


def faults(world, name, route):
    row = route.of and world.row(route.of)
    assert row or not route.of, f"The world has no {route.of}."
    url = address(name, route, row)
    for who, method, is_allowed in attempts(route):
        seen = visit(world, who, method, url, route.form)
        found = leaks(world, who, seen)
        if is_allowed:
            found += [] if seen.status in (200, 201, 202, 302, 400, 409) else [f"fails with {seen.status}"]
        elif seen.status not in (401, 403, 404, 405):
            found.append(f"is let in with {seen.status}")
        elif seen.written:
            found.append(f"is refused, yet writes to {seen.written}")
        if (
            (who == "outsider" or (who == "coder" and who not in route.get))
            and row
            and study_path(type(row))
            and seen.status != 404
        ):
            absent = visit(world, who, method, address(name, route, row, missing=True), route.form)
            found += [f"can tell that it exists ({seen.status})"] if absent.status != seen.status else []
        yield from (f"{name}: {who}'s {method.upper()} {fault}" for fault in found)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_each_route_admits_exactly_its_roles_and_leaks_nothing(world):
    found = [fault for name, route in ROUTES.items() if name in PATTERNS for fault in faults(world, name, route)]
    assert not found, "\n".join(found)


@pytest.mark.slow
def test_the_walk_notices_a_page_that_is_more_open_than_its_rule(world):
    found = list(faults(world, "admin:play_turn_change", Route(OWNER, of="play.Turn")))
    assert "admin:play_turn_change: analyst's GET is let in with 200" in found
    seen = visit(world, "outsider", "get", reverse("admin:play_turn_changelist"))
    assert leaks(world, "owner", seen) == [f"shows {world.team.secret}"]


@pytest.mark.slow
def test_search_filters_autocomplete_and_actions_stay_inside_the_study(world):
    found = []
    for model, pages in admin.site._registry.items():
        if not (path := study_path(model)):
            continue
        url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        ours = list(
            within(model._default_manager.all(), Study.objects.filter(slug="ours")).values_list("pk", flat=True)
        )
        for query, who in product(("q=ours", f"{path}__id__exact={world.team.study.id}"), ("outsider", "coder")):
            seen = visit(world, who, "get", f"{url}?{query}")
            found += [f"{url}?{query}: {who} {fault}" for fault in leaks(world, who, seen)]
        for action in pages.actions or ():
            for who in ("outsider", "coder", "auditor", "analyst"):
                seen = visit(world, who, "post", url, {"action": action, "_selected_action": ours, "index": 0})
                found += [f"{url}: {who}'s {action} {fault}" for fault in [*leaks(world, who, seen), *seen.written]]
        for field in model._meta.fields:
            if field.is_relation and getattr(admin.site._registry.get(field.related_model), "search_fields", None):
                query = f"app_label={model._meta.app_label}&model_name={model._meta.model_name}&field_name={field.name}"
                for who in ("outsider", "coder"):
                    seen = visit(world, who, "get", f"{reverse('admin:autocomplete')}?{query}")
                    found += [f"autocomplete {query}: {who} {fault}" for fault in leaks(world, who, seen)]
    assert not found, "\n".join(found)


@pytest.mark.slow
def test_a_token_has_its_holders_rights_in_one_study_only(world):
    team, found, until = world.team, [], timezone.now() + timedelta(days=1)
    tokens = {who: issue_token(getattr(team, who), team.study, "walk", until, True) for who in sorted(TEAM - SUPERUSER)}
    team.study.team.filter(user=team.coder).update(role="analyst")  # A coder can only have kept an earlier role's.
    tokens["coder"] = issue_token(team.coder, team.study, "walk", until, True)
    team.study.team.filter(user=team.coder).update(role="coder")
    tokens["outsider"] = issue_token(team.superuser, team.other, "walk", until, True)
    for name, route in ROUTES.items():
        if name.startswith("api:") and route.of:
            url = address(name, route, world.row(route.of))
            method, allowed = ("get", route.get) if route.get else ("post", route.post)
            for who, token in tokens.items():
                seen = visit(world, "stranger", method, url, Authorization=f"Bearer {token}")
                is_let_in = seen.status < 400 or (seen.status == 400 and NEEDS_INPUT.search(name) is not None)
                if is_let_in != (who in allowed) or leaks(world, who, seen):
                    found.append(f"{name}: {who}'s token gets {seen.status} {leaks(world, who, seen)}")
                if method == "get" and name in ("api:participants", "api:package"):
                    seen = visit(world, "stranger", method, url + "level=identified", Authorization=f"Bearer {token}")
                    found += [f"{name}, identified: {who}'s token {fault}" for fault in leaks(world, who, seen)]
    assert not found, "\n".join(found)
