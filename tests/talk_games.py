"""The games that the fixture `talk_games` installs."""

import json
from typing import Literal

from sessions.game import Game, Move, Prompt, Step, Value
from studies.schema import PointSettings, setting
from studies.talk_settings import TalkSettings


class Settings(TalkSettings, PointSettings):
    changeable = (*TalkSettings.changeable, "mediator")

    mediator: Literal["none", "visible", "hidden"] = setting("none", "Game", "Mediator", "A further seat.")

    vote: Literal["none", "before", "after"] = setting("none", "Game", "Vote", "An ordinary step beside the talk.")

    @property
    def added_roles(self):
        return () if self.mediator == "none" else ("mediator",)


class Chat(Game):
    """Everyone talks for 60 seconds. A model's reply is its message, or "pass", or "pick N"."""

    schema = Settings
    values = (Value("pick", int, "The number that was picked."),)

    def roles(self, settings):
        return {"member": settings.seats}

    def steps(self, settings):
        talk = Step("talk", seconds=60, repeats=True)
        return {"none": [talk], "before": [Step("vote"), talk], "after": [talk, Step("vote")]}[settings.vote]

    def speaks_at_once(self, settings, role):
        return role == "mediator" and settings.mediator == "visible"

    def view(self, session, seats, turn, past):
        return {"pick": turn.values.get("pick")}

    def longest_view(self, settings):
        return {"pick": None}

    def prompt(self, settings, view):
        return Prompt("", json.dumps([[line["speaker"], line["text"]] for line in view["messages"]]))

    def read_form(self, settings, turn, form):
        return Move("", values={"pick": form["pick"]})

    def read_reply(self, settings, view, reply):
        if reply.startswith("pick "):
            return Move("", values={"pick": int(reply.split()[1])})
        return Move("" if reply == "pass" else reply)

    def scripted(self, settings, view, random):
        if view["role"] == "matcher" and view["messages"]:
            return Move("", values={"pick": 1})
        return Move(random.choice(["", "I agree.", "I am not sure."]))


class Guess(Chat):
    """A director and a matcher talk until the matcher picks. Both get a point for the number 1."""

    def roles(self, settings):
        return {"director": 1, "matcher": 1}

    def decides(self, settings, role):
        return role == "matcher"

    def ends(self, settings, turns):
        return turns.where(role="matcher").value("pick") is not None

    def settle(self, session, seats, turns):
        for turn in turns:
            turns.pay(turn.seat, int(turns.value("pick") == 1))
