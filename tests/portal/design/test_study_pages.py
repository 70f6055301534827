import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from portal.admin.hub import admin_url
from sessions.models import Turn
from studies.design import freeze
from studies.models import Condition, Study, User
from tests.fixtures.tabs import Tab

LOAD = "studies_study_load"


def test_a_new_researcher_creates_a_study_and_owns_it(client, make_condition, settings):
    settings.SITE_URL = "https://lab.example"
    client.force_login(User.objects.create(username="new", is_staff=True), "django.contrib.auth.backends.ModelBackend")
    assert "Start your first study" in client.get(admin_url("index")).text
    data = {"name": "<b>Mine</b>", "slug": "mine", "seed": 4, "sessions_per_condition": 2}
    page = client.post(admin_url("studies_study_add"), data, follow=True)
    assert Study.objects.get().team.get().role == "owner"
    assert "&lt;b&gt;Mine" in page.text and "<b>Mine</b>" not in page.text
    assert "/join/mine/" not in page.text
    make_condition(study=Study.objects.get())
    assert "https://lab.example/join/mine/" in client.get(page.redirect_chain[-1][0].replace("timeline", "change")).text


def test_a_template_loads_downloads_and_loads_again(team):
    client = team.client("analyst")
    client.post(admin_url(LOAD), {"template": "agent-share"})
    first = Study.objects.get(slug="agent-share")
    file = SimpleUploadedFile("a.toml", client.get(admin_url("studies_study_file", first.id)).content)
    assert "Another study has" in client.post(admin_url(LOAD), {"file": file}).text
    file.seek(0)
    client.post(admin_url(LOAD), {"file": file, "slug": "again"})
    values = [[each.values for each in study.conditions.all()] for study in (first, Study.objects.get(slug="again"))]
    assert len(values[0]) == 8 and values[0] == values[1]


@pytest.mark.parametrize(("content", "cause"), [(b"name = ", "not valid TOML"), (b"", "empty"), (None, "Choose a")])
def test_a_bad_file_creates_nothing(team, content, cause):
    data = {} if content is None else {"file": SimpleUploadedFile("a.toml", content)}
    assert cause in team.client("owner").post(admin_url(LOAD), data).text
    assert Study.objects.count() == 2


def test_each_role_sees_only_its_own_part_of_the_hub(team, make_session):
    session = make_session(study=team.study, name="B", purpose="rehearsal", people=1)
    url = admin_url("studies_study_change", team.study.id)
    pages = {role: team.client(role).get(url).text for role in ("owner", "analyst", "auditor")}
    assert ["Payment" in page for page in pages.values()] == [True, False, False]
    assert [session.name in page for page in pages.values()] == [True, True, False]
    assert team.client("outsider").get(url).status_code == 404
    assert team.secret not in team.client("owner").get(admin_url("index")).text


def test_only_an_owner_deletes_a_study_and_only_a_draft(team):
    url = admin_url("studies_study_delete", team.study.id)
    assert team.client("experimenter").post(url, {"post": "yes"}).status_code == 403
    played = admin_url("studies_study_delete", team.other.id)
    assert team.client("outsider").post(played, {"post": "yes"}).status_code == 403
    team.client("owner").post(url, {"post": "yes"})
    assert list(Study.objects.all()) == [team.other]


@pytest.fixture
def submit(team, form_data):
    """Sends a condition's form as the owner, with some fields changed. With no address it adds a condition."""
    client = team.client("owner")

    def send(url=None, game="description", to=None, **changes):
        url = url or admin_url("studies_condition_add", study=team.study.id, game=game)
        data = form_data(client.get(url))
        reply = client.post(to or url, {"name": "New"} | data | changes)
        if "Save with these rows" in reply.text:
            Tab(client, reply).save()
        return reply

    return send


def test_a_condition_is_made_from_real_fields(submit):
    edges = SimpleUploadedFile("e.csv", b"Source;Target\r\n1;2\r\n2;3\r\n")
    submit(game="opinion", seats=3, agents=3, anchor=-2, frozen_text="on", other_models='["a", "b"]', edge_file=edges)
    made = Condition.objects.get(name="New").settings
    assert (made.anchor, made.frozen_text, made.other_models) == (-2, True, ["a", "b"])
    assert (made.network, made.edges) == ("edge-list", [(1, 2), (2, 3)])


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("agents", 30, "only 24 seats"),
        ("turn_prompt", "Say {colour}", "Unknown placeholder {colour}"),
        ("temperature", "nan", "Enter a number"),
        ("base_fee", "1.005", "2 decimal places"),
        ("figure", "missing", "valid choice"),
        ("edges", '[[1, "x"]]', "whole number"),
        ("other_models", '["nowhere | m"]', "no endpoint named"),
        ("name", "A", "already has"),
    ],
)
def test_an_impossible_condition_is_refused_at_its_field(submit, field, value, cause):
    errors = submit(**{field: value}).context["adminform"].form.errors
    assert list(errors) == [field] and cause in errors[field][0]
    assert not Condition.objects.filter(name="New").exists()


def test_saving_an_untouched_form_changes_nothing(team, submit, make_condition):
    edges = [[1, 2], [3, 4]]
    condition = make_condition(study=team.study, name="B", turn_prompt=" Go.\n", network="edge-list", edges=edges)
    before = freeze.current_design(team.study)
    assert submit(admin_url("studies_condition_change", condition.id)).status_code == 302
    assert freeze.current_design(team.study) == before
    assert not team.study.audit_entries.filter(action="design changed").exists()


def test_a_frozen_design_needs_a_reason(team, submit):
    freeze.freeze(team.study)
    url = admin_url("studies_condition_change", team.condition.id)
    assert "frozen" in submit(url, rounds=9).text
    submit(url, rounds=9, amendment_reason="Too short.")
    assert "Rounds" in team.study.amendments.get().change
    assert Condition.objects.get(id=team.condition.id).settings.rounds == 9


def test_a_change_reaches_all_conditions_or_none(team, submit, make_condition):
    make_condition(study=team.study, name="B", agents=3)
    url = admin_url("studies_condition_change", team.condition.id)
    assert "does not fit" in submit(url, seats=2, everywhere="on").text
    submit(url, figure="tangram-3", everywhere="on")
    found = [(each.settings.seats, each.settings.agents, each.settings.figure) for each in team.study.conditions.all()]
    assert found == [(4, 0, "tangram-3"), (4, 3, "tangram-3")]


def test_a_condition_with_a_real_session_cannot_be_deleted(team, make_session):
    session = make_session(study=team.study, name="B", purpose="rehearsal", people=1)
    team.study.sessions.update(purpose="live", is_rehearsal=False)
    played = session.condition
    for condition in (team.condition, played):
        team.client("owner").post(admin_url("studies_condition_delete", condition.id), {"post": "yes"})
    assert list(team.study.conditions.all()) == [played]


def test_an_imported_study_is_deleted_with_its_turns(team):
    Study.objects.filter(id=team.other.id).update(origin="imported")
    url = admin_url("studies_study_delete", team.other.id)
    assert "Sessions: 1" in team.client("outsider").get(url).text
    team.client("outsider").post(url, {"post": "yes"})
    assert not Turn.objects.exists()


def test_a_copy_starts_from_its_source(team, submit):
    submit(admin_url("studies_condition_add", copy=team.condition.id), agents=1)
    assert Condition.objects.get(name="New").values == team.condition.values | {"agents": 1}


def test_personas_come_from_a_file_and_show_in_the_preview(team, submit):
    def table():
        return SimpleUploadedFile("p.csv", "Name,Größe\r\nnurse,<b>small</b>\r\ncook,tall\r\n".encode())

    to = admin_url("studies_condition_preview", study=team.study.id, game="description")
    shown = submit(to=to, persona_file=table(), system_prompt="You are {größe}.").text
    assert "You are &lt;b&gt;small" in shown and "You are tall." in shown
    submit(persona_file=table(), system_prompt="You are {größe}.")
    made = Condition.objects.get(name="New")
    submit(admin_url("studies_condition_change", made.id), rounds=9, amendment_reason="Longer.")
    made.refresh_from_db()
    assert (made.settings.rounds, made.settings.personas[1]) == (9, {"name": "cook", "größe": "tall"})


def test_the_preview_follows_the_unsaved_form(team, submit):
    to = admin_url("studies_condition_preview", study=team.study.id, game="description")
    shown = submit(
        to=to, name="", rounds=7, system_prompt="<i>Play</i> {rounds} rounds. {trait}", trait="high-adoption"
    )
    assert "&lt;i&gt;Play&lt;/i&gt; 7 rounds. You earn by following" in shown.text
    assert "data:image/png" in shown.text
    assert "System prompt: Unknown placeholder" in submit(to=to, system_prompt="{nope}").text


def test_an_analyst_reads_a_condition_but_cannot_change_or_add_one(team):
    client, url = team.client("analyst"), admin_url("studies_condition_change", team.condition.id)
    assert "Seconds per turn" in client.get(url).text
    assert client.post(url, {"name": "X"}).status_code == 403
    add = admin_url("studies_condition_add", copy=team.condition.id)
    assert (client.get(add).status_code, team.client("outsider").get(add).status_code) == (403, 404)
