import pytest

from language.errors import InputError
from questionnaires import building, results
from questionnaires.own_rounds import rated_rounds
from sessions.engine import controls

PART_1 = {"q-agreement": 4, "q-ai_leadership": 2, "q-detection_ability": 0, "q-compromise": 1, "q-norm": 3}
PART_1 |= {f"q-suspicion-{row}": row for row in (1, 2, 3)}


@pytest.mark.parametrize(
    ("played", "rounds"),
    [(40, [1, 2, 3, 20, 21, 22, 38, 39, 40]), (5, [1, 2, 3, 4, 5]), (1, [1]), (0, [])],
)
def test_the_rated_rounds(played, rounds):
    assert rated_rounds(played) == rounds


@pytest.fixture
def played(make_study, seated, play_round, clock):
    """Twelve rounds for two. The first person misses round 2, and the second round 7."""
    study = make_study(rounds=12)
    building.build(study, {"template": "published"})
    session, people = seated(study)
    names = {person.row.id: name for person, name in zip(people, "AB", strict=True)}

    def text(turn):
        said = f"{names[turn.seat.participant_id]}{turn.round}"
        return None if said in ("A2", "B7") else f"<i>{said}"

    for number in range(1, 13):
        play_round(session, text)
        if number in (2, 7):
            clock.wait(91)
    return session, people[0]


@pytest.mark.slow
def test_answers_are_saved_as_given_and_reach_the_analysis_after_the_session_ended(played):
    session, person = played
    questionnaire = session.study.questionnaires.get()
    building.prepare_change(questionnaire)
    person.send("save", **{"q-agreement": 5, "q-detection_ability": 101, "q-strategy": "=1+1 {{ x }} <b>"})
    assert set(person.row.answers.values_list("number", "text")) == {(5, "Strongly agree"), (None, "=1+1 {{ x }} <b>")}
    assert "=1+1 {{ x }} &lt;b&gt;" in person.page
    with pytest.raises(InputError, match="frozen"):
        building.prepare_change(questionnaire)

    assert "Please answer this question" in person.send(**{"q-agreement": 4}).text
    assert "Null characters" in person.send(**PART_1 | {"q-strategy": "\0"}).text
    person.send(**PART_1)
    assert person.step == "ratings" and person.row.answers.count() == len(PART_1)
    player = person.row.seat.name
    assert results.reflections([session]) == [
        {"session": session.name, "player": player, "agreement": 4, "ai_leadership": 2}
    ]


@pytest.mark.slow
def test_part_2_is_the_persons_own_rounds_in_a_stored_order(played):
    session, person = played
    controls.hide_text(None, session.turns.get(text="<i>B11"))
    page = person.send(**PART_1).text
    order = list(person.row.ratings.order_by("position").values_list("turn__round", flat=True))
    assert sorted(order) == [1, 3, 6, 8, 10, 12] != order
    places = [page.index(f"&lt;i&gt;B{number}<") for number in order]
    assert places == sorted(places) and person.page == page

    person.send("save", **{"judged-1": "ai", "willingness-1": 2, "judged-2": "unsure"})
    assert results.ratings([session]) == [
        {
            "session": session.name,
            "round": order[0],
            "player": person.row.seat.name,
            "own_text": f"<i>A{order[0]}",
            "partner_text": f"<i>B{order[0]}",
            "partner_kind": "human",
            "judged": "ai",
            "willingness": 2,
        }
    ]
    assert "Please answer this question" in person.send().text
