"""The monitor and the pages of a session with several games."""

from portal.admin.hub import admin_url
from questionnaires.models import Answer, Question
from sessions.seating import games
from sessions.seating.lifecycle import open_session, start_session
from studies.models import Membership, Participant

ONE, TWO = ({"name": name, "title": f"Game {name}", "game": "naming", "rounds": 1} for name in ("one", "two"))


def asking(name):
    return {"name": name, "title": name.title(), "questions": [{"key": name, "kind": "text", "text": "Well?"}]}


def test_the_monitor_follows_the_session_and_answers_stand_by_their_game(team, make_parts, play_round):
    condition = make_parts(asking("first"), ONE, asking("between"), TWO, asking("last"), seats=2)
    study, client = condition.study, team.client("owner")
    Membership.objects.create(study=study, user=team.owner, role="owner")
    people = [Participant.objects.create(study=study, step="game") for _ in range(2)]
    one, two = start_session(None, open_session(None, condition), people).games
    for question in Question.objects.filter(questionnaire__study=study):
        Answer.objects.create(participant=people[0], question=question, text=f"said-{question.key}")
    play_round(one, one.settings.names[0])

    board = client.get(admin_url("play_session_board", one.id))
    assert board.context["session"] == two and board.text.count("On the way") == 2
    client.post(admin_url("play_session_control", one.id), {"do": "pause"})
    assert not games.begin(two) and 'value="resume"' in client.get(admin_url("play_session_board", one.id)).text
    client.post(admin_url("play_session_control", one.id), {"do": "resume"})
    assert games.begin(two)

    pages = [client.get(admin_url("play_session_reading", game.id)).text for game in (one, two)]
    counts = [[page.count(f"said-{key}") for key in ("first", "between", "last")] for page in pages]
    assert counts == [[1, 0, 0], [0, 1, 1]] and admin_url("play_session_reading", two.id) in pages[0]
