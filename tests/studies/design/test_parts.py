from collections import Counter

import pytest

from language.errors import InputError
from studies.design import add_condition, parts
from studies.design.freeze import current_design, design_changed, freeze
from studies.design.study_file import dump_study, in_full, load_study, parse_study_file, warnings_of
from studies.models import Part
from studies.parts import order_of, parts_of

pytestmark = pytest.mark.django_db

GAMES = """
[[parts]]
name = "talk"
game = "opinion"
rounds = 3

[[parts]]
name = "names"
game = "naming"
rounds = 10
"""
SURVEY = """
[[parts]]
name = "views"
title = "Your views"
questions = [{key = "support", kind = "slider", text = "How much?", minimum = 0, maximum = 100}]
"""
MATCHED = """
[[parts]]
name = "chat"
game = "discussion"
match = {question = "support", sides = [{name = "for", seats = 2, from = 51}, {name = "against", seats = 1, to = 50}]}
"""
LATER = '[[parts]]\nname = "thanks"\ntext = "Thank you."\nafter_days = 7\npay = 1.5\n'
BOTH = 'counterbalance = ["talk", "names"]\n'


def page(name):
    return f'[[parts]]\nname = "{name}"\ntext = "Hello."\n'


def load(text, slug="s"):
    return load_study(None, parse_study_file(f'name = "S"\nslug = "{slug}"\n{text}'))


def names(listed):
    return [part.name for part in listed]


def values(study, key):
    return [[game.values.get(key) for game in each.games] for each in study.conditions.all()]


def reloaded(study):
    file = parse_study_file(dump_study(study))
    file.study["slug"] = "copy"
    return load_study(None, file)


def test_two_games_share_the_first_ones_seats_and_take_their_orders_in_turn():
    study = load(BOTH + GAMES)
    assert (values(study, "seats"), values(study, "rounds")) == ([[50, 50]], [[3, 10]])
    assert [names(order_of(study, run)) for run in (1, 2, 3)] == [
        ["talk", "names"],
        ["names", "talk"],
        ["talk", "names"],
    ]


def test_three_parts_trade_places_around_a_fixed_one_in_latin_squares():
    study = load('counterbalance = ["a", "talk", "names"]\n' + page("a") + page("fixed") + GAMES + LATER)
    orders = [tuple(names(order_of(study, run))) for run in range(1, 7)]
    assert len(set(orders)) == 6 and {order[1] for order in orders} == {"fixed"}
    assert set(Counter(each for order in orders[:3] for each in enumerate(order) if each[0] != 1).values()) == {1}


def test_a_setting_goes_to_each_game_that_knows_it_and_the_most_specific_wins():
    study = load(f"""
        defaults = {{seats = 6, rounds = 7, temperature = 1.0}}
        conditions = [{{name = "A", parts.talk.rounds = 2}}, {{name = "B", agents = 2}}]
        grid = {{memory = [1, 2], parts.talk.temperature = [0.1]}}
        {GAMES}""")
    assert str(study.conditions.first()) == "A, memory 1, talk temperature 0.1"
    assert values(study, "rounds") == [[2, 10], [2, 10], [3, 10], [3, 10]]
    assert values(study, "memory") == [[None, 1], [None, 2]] * 2
    assert values(study, "agents") == [[0, 0], [0, 0], [2, 2], [2, 2]]
    assert values(study, "temperature") == [[0.1, 1.0]] * 4
    copy = reloaded(study)
    assert [each.stored_games for each in copy.conditions.all()] == [c.stored_games for c in study.conditions.all()]
    assert [game.values["rounds"] for game in copy.conditions.first().games[1].games] == [2, 10]


def test_a_file_with_every_kind_of_part_is_written_back_as_it_was_read():
    text = f'{BOTH}defaults.seats = 3\nquestionnaires = [{{title = "End"}}]\n{SURVEY}{MATCHED}{GAMES}{LATER}'
    study = load(text)
    assert names(parts_of(study)) == ["views", "chat", "talk", "names", "after", "thanks"]
    again = in_full(dump_study(reloaded(study)))
    assert again | {"slug": "s"} == in_full(dump_study(study))
    assert again["parts"][0]["questions"][0]["key"] == "support" and again["parts"][-1]["pay"] == "1.50"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (page("a"), "at least one game"),
        (GAMES + "after_days = 3", "parts.names: A game cannot be in a later wave"),
        (GAMES + page("talk"), "parts.talk: Two parts have this name"),
        (GAMES + page("after"), "parts.after: This name stands for something else"),
        (GAMES + page("A b"), "parts.A b.name: Use small letters"),
        (GAMES + '[[parts]]\ntext = "x"', r"parts\[3\].name: A part needs a name"),
        (GAMES + '[[parts]]\nname = "x"', "parts.x: Give it exactly one"),
        (GAMES + page("x") + "rounds = 2", "parts.x.rounds: Unknown key"),
        (GAMES + page("x") + "pay = 2", "parts.x.pay: It belongs to a part that begins a later wave"),
        (GAMES + LATER + page("x") + "after_days = 7", "parts.x.after_days: Days count from the first visit"),
        (GAMES + "memroy = 2", "parts.names.memroy: Unknown key.*'memory'"),
        (GAMES.replace("naming", "chess"), "parts.names.game: Unknown game"),
        ("defaults.memroy = 2" + GAMES, "memroy: Unknown key for any of the study's games.*'memory'"),
        ("grid.parts.nmes.memory = [2]" + GAMES, "parts.nmes.memory: No game is named 'nmes'"),
        ("grid.rounds = [2, 3]" + GAMES, "grid.rounds: The part 'talk' sets it too"),
        ('grid.game = ["naming"]' + GAMES, "game: The parts say which games"),
        ("defaults.seats = 4" + GAMES + "seats = 6", "seats: It differs between the parts 'talk' and 'names'"),
        ("defaults.seats = 6" + GAMES + "committed = 2", "seats: 6 and 4 are for people in the parts 'talk' and"),
        ('counterbalance = ["talk"]' + GAMES, "'talk' needs another"),
        ('counterbalance = ["talk", "x"]' + GAMES, "No part is named 'x'"),
        ('counterbalance = ["talk", "thanks"]' + GAMES + LATER, "parts.thanks: Only parts of the first visit"),
        (f"counterbalance = {list('abcde')}" + GAMES + "".join(map(page, "abcde")), "120 orders"),
        ('counterbalance = ["views", "chat"]' + SURVEY + MATCHED, "parts.chat.match: .*'views' must precede it"),
        (MATCHED, "parts.chat.match: No questionnaire has a question with the key 'support'"),
        (SURVEY + MATCHED + "seats = 2", "parts.chat.match: The sides have 3 seats"),
        (SURVEY.replace("slider", "dial") + GAMES, r"parts.views.questions\[1\].kind"),
    ],
)
def test_a_bad_design_is_refused_with_its_part_named(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(("sessions", "warned"), [(3, True), (4, False)])
def test_sessions_that_cannot_balance_the_orders_are_warned_of(sessions, warned):
    file = parse_study_file(f'name = "S"\nsessions_per_condition = {sessions}\n{BOTH}{GAMES}')
    assert any("With 4 they are balanced" in each for each in warnings_of(file)) == warned


def test_each_game_keeps_its_settings_while_parts_are_added_moved_renamed_and_removed():
    study = load('defaults = {game = "opinion", seats = 6}\ngrid.rounds = [2, 3]')
    game = parts.add_part(study, Part(kind="game", game="naming", title="Names!"), values={"rounds": 9})
    assert names(parts_of(study)) == ["opinion", "names"] and values(study, "seats") == [[6, 6]] * 2
    parts.move_part(game, 0)
    parts.rename_part(study.parts.get(name="opinion"), "talk")
    parts.counterbalance(study, ["talk", "names"])
    parts.set_settings(study.conditions.all()[:1], {"rounds": 4, "seats": 8}, "names")
    add_condition(study, "New", "", {"seats": 4, "rounds": 5, "parts": {"talk": {"rounds": 1}}})
    assert (values(study, "rounds"), values(study, "seats")) == ([[4, 2], [9, 3], [5, 1]], [[8, 8], [6, 6], [4, 4]])
    parts.remove_part(game)
    assert values(reloaded(study), "rounds") == [[2], [3], [1]]
    with pytest.raises(InputError, match="at least one game"):
        parts.remove_part(study.parts.get())


def test_a_study_that_gains_parts_keeps_its_questionnaires_and_its_probes_in_their_game():
    study = load("""
        defaults = {game = "opinion", seats = 6}
        questionnaires = [{title = "End", questions = [{key = "why", kind = "text", text = "Why?"}]}]
        probes = [{rounds = [9], questions = [{key = "sure", kind = "text", text = "Is it so? {statement}"}]}]""")
    parts.add_part(study, Part(kind="game", game="naming"), values={"rounds": 2})
    design_changed(None, study, "parts")
    copy = reloaded(study)
    assert names(parts_of(copy)) == ["opinion", "naming", "after"]
    assert copy.questionnaires.get(stage="probe").part.name == "opinion"


def test_a_change_to_a_frozen_studys_parts_is_an_amendment():
    study = load(GAMES + LATER)
    freeze(study)
    before = current_design(study)
    assert before[1] == study.frozen_design.sha256
    parts.set_settings(study.conditions.all(), {"memory": 2})
    parts.counterbalance(study, ["talk", "names"])
    design_changed(None, study, "parts", "A pilot.")
    was, now = in_full(before[0]), in_full(study.amendments.get().design)
    assert (was["parts"][1]["memory"], now["parts"][1]["memory"]) == (5, 2)
    assert (was.get("counterbalance"), now["counterbalance"]) == (None, ["talk", "names"])
