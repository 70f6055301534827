"""The description game in oTree, with no scoring: one page to write on, and one to wait for the whole round."""

import os
from typing import Any

from otree.api import BaseConstants, BaseGroup, BasePlayer, BaseSubsession, Page, WaitPage, models


class C(BaseConstants):
    NAME_IN_URL = "game"
    PLAYERS_PER_GROUP = 2
    NUM_ROUNDS = int(os.environ["ROUNDS"])


class Subsession(BaseSubsession):
    pass


class Group(BaseGroup):
    pass


class Player(BasePlayer):
    text = models.LongStringField(initial="")
    partner_text = models.LongStringField(initial="")


def creating_session(subsession: Subsession) -> None:
    subsession.group_randomly()


class Describe(Page):
    form_model = "player"
    form_fields = ["text"]

    @staticmethod
    def vars_for_template(player: Player) -> dict[str, Any]:
        return {"history": player.in_rounds(max(player.round_number - 5, 1), player.round_number - 1)}


class Wait(WaitPage):
    wait_for_all_groups = True

    @staticmethod
    def after_all_players_arrive(subsession: Subsession) -> None:
        for first, second in subsession.get_group_matrix(objects=True):
            first.partner_text, second.partner_text = second.text, first.text


page_sequence = [Describe, Wait]
