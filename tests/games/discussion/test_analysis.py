"""The discussion's measures and its report."""

import io
import json

import pytest

from analysis.files import Files, analyse_files, read_changes
from analysis.options import Options
from analysis.pipeline import analyse
from analysis.reading.exclusions import Tables, without_excluded
from analysis.reading.transcript import read_transcript
from analysis.report.page import render_report
from analysis.results import dig
from language.errors import InputError
from sessions import transcript
from tests.fixtures.conversation import say, stay
from tests.needs import shared_data

pytestmark = pytest.mark.usefixtures("by_first_letter")

TALK = """game,message,seconds,player,kind,role,text,erased,excluded
discussion,1,5,Ann,human,member,a b c,,
discussion,2,7,Bot,agent,member,x x x x x x,,
discussion,3,8,Host,agent,Mediator,so what now,,
discussion,4,18,Ann,human,member,yes,,
discussion,5,22,Bot,agent,member,yes  indeed,,
discussion,,,Cy,human,member,,,
"""


def analysed(text=TALK):
    result = analyse(*without_excluded(Tables(read_transcript(text.encode()))))
    reasons = {path.removeprefix("sessions.session.discussion."): why for path, why in result["undefined"].items()}
    return result, result["sessions"]["session"]["discussion"], reasons


def test_members_include_the_silent_and_exclude_the_mediator():
    result, talk, _ = analysed()
    assert (talk["members"], talk["messages"], talk["words"]) == (3, 4, 12)
    assert talk["inequality"] == pytest.approx((4 + 8 + 4) / (2 * 12))
    assert (talk["agent_share"], talk["agent_share_excess"]) == pytest.approx((8 / 12, 8 / 12 - 1 / 3))
    assert talk["by_kind"] == {
        "human": {"members": 2, "messages": 2, "words": 4, "words_per_member": 2, "median_gap": 10},
        "agent": {"members": 1, "messages": 2, "words": 8, "words_per_member": 8, "median_gap": 3},
    }
    assert [tuple(pair.values()) for pair in talk["follows"]] == [
        ("Ann", "Bot", 2),
        ("Bot", "Host", 1),
        ("Host", "Ann", 1),
    ]
    assert talk["similarity"] == {"first_half": 0, "second_half": 1, "change": 1}
    session = result["sessions"]["session"]
    assert (session["turns"]["missed"], session["seats"]["dropped_out"], session["texts"]["missing"]) == (0, 0, 0)


def test_a_mediator_alone_makes_no_agents_share():
    _, talk, reasons = analysed(TALK.replace("Bot,agent", "Bot,human"))
    assert (
        talk["agent_share"] is None and reasons["agent_share_excess"] == "The session has no agents among its members."
    )


def test_a_silent_member_of_unknown_kind_leaves_only_the_chance_level_unknown():
    _, talk, _ = analysed(TALK.replace("Cy,human", "Cy,"))
    assert (talk["agent_share"], talk["agent_share_excess"], talk["by_kind"]["human"]["words"]) == (8 / 12, None, 4)


def test_an_erased_text_is_a_message_whose_words_are_unknown():
    _, talk, reasons = analysed(TALK.replace("a b c,,", ",author,"))
    assert (talk["messages"], talk["by_kind"]["agent"]["words"], talk["by_kind"]["agent"]["median_gap"]) == (4, 8, 3)
    for path in ("words", "inequality", "agent_share", "by_kind.human.words", "similarity.change"):
        assert dig(talk, path) is None and "erased" in reasons[path]


def test_no_gap_spans_an_excluded_players_message():
    _, talk, _ = analysed(TALK.replace("so what now,,", "so what now,,true"))
    assert talk["by_kind"]["human"]["median_gap"] is None and talk["follows"] == [
        {"first": "Ann", "next": "Bot", "count": 2}
    ]


def test_gaps_stay_within_a_groups_round():
    rows = ["1,1,a,1", "1,2,c,2", "1,1,b,11", "1,2,d,32", "2,1,a,90", "2,1,b,110"]
    _, talk, _ = analysed("round,group,player,seconds,game,text\n" + "".join(f"{row},discussion,x\n" for row in rows))
    assert talk["median_gap"] == 20


def test_a_language_without_spaces_counts_characters():
    _, talk, _ = analysed("game,language,player,text\ndiscussion,zh,a,我同意 你\ndiscussion,zh,b,好\n")
    assert (talk["unit"], talk["words"], talk["inequality"]) == ("characters", 5, 0.6)


@pytest.mark.slow
@pytest.mark.parametrize("text", [TALK.replace("Cy", "<b>$Cy$"), "game,player,text\ndiscussion,a,\ndiscussion,b,\n"])
def test_the_report_shows_who_spoke_or_why_it_cannot(text):
    page = render_report(analysed(text)[0], "Talk")
    assert "Who spoke when" in page and "<b>$Cy" not in page
    assert ("share against chance" in page) == ("Bot" in text) != ("Nobody wrote anything." in page)


@pytest.mark.slow
def test_a_separate_implementation_agrees_on_real_groups():
    data, changes = shared_data("deliberation"), read_changes(["gain=score_before,score_after"])
    result = analyse_files(Files(data / "messages.csv", answers=[data / "answers.csv"], changes=changes), Options())

    def compare(expected, actual, path):
        if isinstance(expected, dict):
            for key, value in expected.items():
                compare(value, actual[key], f"{path}.{key}")
        else:
            assert actual == pytest.approx(expected, abs=0.001), path

    compare(json.loads((data / "expected.json").read_text()), result, "")


def test_a_played_discussion_counts_a_reader_as_silent_and_a_leaver_as_lost(make_session, clock):
    session = make_session(game="discussion", seats=3, minutes=4, topic="Cars?")
    writer, _, gone = session.seats.all()
    stay(clock, session, 10)
    say(writer, "Ban them all.")
    stay(clock, session, 20)
    say(gone, "No.")
    stay(clock, session, 100, but=[gone])
    stay(clock, session, 120, but=[gone])
    transcript.write_csv([session], file := io.StringIO())
    [one] = analyse(read_transcript(file.getvalue().encode()))["sessions"].values()
    assert [one["discussion"][key] for key in ("members", "messages", "words", "median_gap")] == [3, 2, 4, 20]
    assert (one["seats"]["dropped_out"], one["turns"]["missed"]) == (1, 1)


def test_an_empty_round_with_no_player_adds_no_member():
    rows = "game,round,player,text\ndiscussion,1,Ann,a\ndiscussion,1,Bob,b c d\ndiscussion,{},,\n"
    _, talk, _ = analysed(rows.format(2))
    assert (talk["members"], talk["messages"], talk["inequality"]) == (2, 2, 0.5)
    with pytest.raises(InputError, match="row 4: the player is empty"):
        analysed(rows.format(1))


def answered(folder, rows, change):
    (folder / "talk.csv").write_text(TALK.replace("human", "agent"))
    (folder / "answers.csv").write_text("\n".join(["player,question,answer", *rows]))
    files = Files(folder / "talk.csv", answers=[folder / "answers.csv"], changes=read_changes([change]))
    return analyse_files(files, Options())["sessions"]["session"]


def test_a_mediators_answers_do_not_count_however_its_role_is_spelled(tmp_path):
    found = answered(tmp_path, ["Ann,p,1", "Ann,q,2", "Host,p,1", "Host,q,9"], "gain=p,q")
    assert (found["changes"]["gain"]["n"], found["changes"]["gain"]["mean"]) == (1, 1)


def test_an_option_in_another_case_is_no_change_of_mind(tmp_path):
    found = answered(tmp_path, ["Ann,p,Yes", "Ann,q,Yes", "Bot,p,no", "Bot,q,No", "Cy,p,no", "Cy,q,Yes"], "vote=p,q")
    assert found["changes"]["vote"]["switched"] == pytest.approx(1 / 3)
    assert found["changes"]["vote"]["shares"] == pytest.approx({"Yes": 1 / 3, "no": -1 / 3})


def test_someone_who_gave_only_a_free_text_is_a_silent_member(tmp_path):
    found = answered(tmp_path, ["Ann,p,1", "Ann,q,2", f"Di,why,{'I listened. ' * 10}", "Ed,why,"], "gain=p,q")
    assert found["discussion"]["members"] == 4
