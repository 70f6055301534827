import pytest

from language.errors import InputError
from studies.design.study_file import EXAMPLES, dump_study, load_study, parse_study_file, read_study_file
from studies.models import Condition, Study

pytestmark = pytest.mark.django_db


def load(text):
    return load_study(None, parse_study_file(text))


def designs(study):
    return [(each.name, each.game, each.values) for each in study.conditions.all()]


def test_the_shipped_studies_load():
    shares = load_study(None, read_study_file(EXAMPLES["agent-share"]))
    assert [each.settings.agents for each in shares.conditions.all()] == [0, 3, 8, 12, 18, 8, 8, 8]
    grid = load_study(None, read_study_file(EXAMPLES["committed-minority"]))
    assert len({(each.settings.committed, each.settings.statement) for each in grid.conditions.all()}) == 24


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_downloaded_study_loads_as_the_same_design(example):
    study = load_study(None, read_study_file(EXAMPLES[example]))
    copy = parse_study_file(dump_study(study))
    copy.study["slug"] = "copy"
    assert designs(load_study(None, copy)) == designs(study)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    assert load('name = "Café"\r\n[defaults]\r\nturn_seconds = 20\r\n'.encode(encoding)).name == "Café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[defaults]\nseats = 4\nagents = 5", "agents: There are 5 agents but only 4 seats"),
        ("[defaults]\nagnets = 2", "agnets: Unknown key.*Did you mean 'agents'"),
        ("sead = 2", "sead: Unknown key. Did you mean 'seed'"),
        ("rounds = 2", r"rounds: It belongs under \[defaults\]"),
        ("[defaults]\nrounds = 0", "rounds: It must be 1 or more"),
        ("[defaults]\nagents = true", "agents: .*not a yes-or-no"),
        ("[defaults]\ntemperature = nan", "temperature"),
        ('[defaults]\ngame = "chess"', "game: Unknown game"),
        ('[defaults]\nturn_prompt = "{history.__class__}"', "turn_prompt: Unknown placeholder"),
        ('[defaults]\ngame = "opinion"\ntrait = "neutral"', "trait: Unknown key for the opinion game"),
        ('[defaults]\ngame = "opinion"\ncommitted = 2', "committed: Committed seats are agents"),
        ('[defaults]\ngame = "opinion"\ncommitted = 2\nopposed = 1', "agents from 0 to at least 3"),
        ('[defaults]\nseats = 3\nnetwork = "edge-list"\nedges = [[1, 4]]', "edges: There is no seat 4"),
        ('[[conditions]]\nname = "A"\n[[conditions]]\nname = "A"', "Two conditions are named 'A'"),
        ('[[conditions]]\nname = "A"\n[[conditions]]\nname = "B"\nfigure = "lost"', "'B': figure: "),
        ('[defaults]\nendpoint = "lost"', "endpoint: "),
        ("[grid]\nagents = 3", "grid.agents: It must be a list"),
        (f"[grid]\nrounds = {list(range(1, 99))}\nmemory = {list(range(99))}", "the limit is 1,000"),
        ('slug = "a b"', "slug: "),
        ('[[conditions]]\nname = "a\\u0000"', "name: A NUL"),
        ("seed = -1", "seed: "),
        ("[defaults", "not valid TOML.*line 2|not valid TOML.*end of document"),
    ],
)
def test_an_impossible_study_is_refused_by_field_and_nothing_is_created(text, message):
    with pytest.raises(InputError, match=message):
        load(f'name = "S"\n{text}')
    assert not Study.objects.exists() and not Condition.objects.exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 10_000 + "a = 1", "line 2: a dotted key"),
        ("[[ " + '"a.\\"" . ' * 5000 + "a ]]", "line 2: a dotted key"),
        ("grid = {b = 1, " + "'a'." * 5000 + "a = 1}", "line 2: a dotted key"),
        ("seed = " + "9" * 5000, "thousands of digits"),
        ("[grid]\nrounds = [0x" + "f" * 5000 + "]", "rounds: the whole number is too large"),
        ("[defaults]\ntemperature = " + "9" * 400, "temperature: the whole number is too large"),
        ("seed = true", "seed: It must be a whole number"),
    ],
    ids=lambda value: value[:20],
)
def test_an_outlandish_key_or_number_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_study_file(f'name = "S"\n{text}')


def test_dots_in_a_text_make_no_key():
    text = "Wait" + "." * 40 + ", e.g. like this. " * 40
    assert parse_study_file(f'name = "S"\nconsent.text = """\n{text}"""').sections == {"consent": {"text": text}}


def test_a_taken_slug_is_refused():
    load('name = "S"')
    with pytest.raises(InputError, match="'s' is taken"):
        load('name = "S"')


@pytest.mark.parametrize(("example", "secret"), [("hidden-agent", "agent"), ("mediated-groups", "mediat")])
def test_the_link_of_a_discussion_template_does_not_give_its_design_away(example, secret):
    assert secret not in read_study_file(EXAMPLES[example]).study["slug"]
