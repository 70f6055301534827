import pandas as pd

from analysis.coding.codebook import Code
from analysis.coding.texts import texts_of
from analysis.reading.transcript import clean_transcript


def contexts(size=9, **columns):
    code = Code(key="k", question="?", options=["No", "Yes"], context=size)
    texts = texts_of(clean_transcript(pd.DataFrame(columns)), code)
    return {text.text: "".join(line.text for line in text.context) for text in texts}


def test_a_message_follows_the_last_ones_that_its_author_had_seen():
    talk = {"game": "discussion", "player": list("pqrqp"), "text": list("abcde")}
    assert contexts(2, **talk) == {"a": "", "b": "a", "c": "ab", "d": "bc", "e": "cd"}
    assert contexts(**talk, seen=[0, 0, 2, 1, 4]) == {"a": "", "b": "", "c": "ab", "d": "ab", "e": "abcd"}


def test_erased_and_hidden_texts_are_neither_coded_nor_shown():
    marks = {"erased": ["", "true", "", ""], "hidden": ["", "", "true", ""]}
    assert contexts(game="discussion", player=list("pqrp"), text=list("abcd"), **marks) == {"a": "", "d": "a"}


def test_a_player_carries_only_their_own_groups_talk_into_the_next_round():
    found = contexts(
        game="discussion", round=[1, 1, 1, 2, 2], group=[1, 2, 1, 1, 1], player=list("pqrpq"), text=list("abcde")
    )
    assert found == {"a": "", "b": "", "c": "a", "d": "ac", "e": "bd"}


def test_no_context_crosses_sessions_or_parts():
    places = {"session": list("ssst"), "part": list("xxyx"), "part_number": [1, 1, 2, 1]}
    assert contexts(game="discussion", player="p", text=list("abcd"), **places) == {"a": "", "b": "a", "c": "", "d": ""}


def test_a_turn_follows_the_earlier_rounds_of_its_author_and_their_partners():
    found = contexts(round=[1, 1, 1, 2, 2], player=list("pqrpr"), partner=["q", "p", "", "r", "p"], text=list("abcde"))
    assert found == {"a": "", "b": "", "c": "", "d": "ab", "e": "c"}


def test_a_game_says_whom_its_players_hear():
    turns = {"round": [1, 1, 1, 2, 2], "player": list("pqrpq"), "stance": 0, "text": list("abcde")}
    found = contexts(**turns, neighbours=["r", "", "p", "r", ""])
    assert (found["d"], found["e"]) == ("ac", "bac")


def test_an_earlier_step_is_context_and_the_same_step_is_not():
    turns = {"game": "trust", "round": 1, "step": ["send", "send", "return"], "player": list("pqq")}
    assert contexts(**turns, partner=list("qpp"), text=list("abc")) == {"a": "", "b": "", "c": "ba"}
