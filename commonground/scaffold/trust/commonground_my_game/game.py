"""The rules of a trust game: an investor sends points, which are multiplied, and a trustee returns some of them."""

import re
from collections.abc import Mapping
from random import Random

from django.utils.translation import gettext

from language.errors import InputError
from sessions.game import Curve, Game, Move, Past, Prompt, Seats, Session, Step, Turn, Turns, Value, View
from studies.placeholders import fill
from studies.schema import PointSettings, RoleSettings, seats_setting, setting, template

PROMPT = """\
In each of {rounds} rounds an investor and a trustee get {endowment} points each. The investor sends any of theirs, \
the trustee receives {multiplier} times as many, and returns any of those. You are the {role}.
{history}
In round {round}, {sent} points were sent so far. How many of {most} do you {step}? Reply with the number alone."""
NAMES = ("rounds", "endowment", "multiplier", "role", "history", "round", "sent", "most", "step")
PAST = "Round {round}: sent {sent}, returned {returned}. You earned {payoff}."


class MyGameSettings(RoleSettings, PointSettings):
    seats: int = seats_setting(4)
    rounds: int = setting(5, "Group", "Rounds", "How many rounds are played.", ge=1, le=1000)
    endowment: int = setting(10, "Game", "Endowment", "Points that each player gets in a round.", ge=1, le=1000)
    multiplier: int = setting(3, "Game", "Multiplier", "What is sent arrives multiplied by this.", ge=1, le=10)
    prompt: str = template(PROMPT, "Prompt", "Sent in every turn.", NAMES)


class MyGame(Game[MyGameSettings]):
    name = "my_game"
    schema = MyGameSettings
    is_local = True  # A view reads only the turns of the seat's own groups. Delete this line if yours reads others.
    values = (
        Value("sent", int, "What the investor sent.", scale="points"),
        Value("returned", int, "What the trustee returned.", scale="points"),
    )
    curve = Curve("Mean points sent", "sent")

    def roles(self, settings: MyGameSettings) -> Mapping[str, int]:
        return {"investor": 1, "trustee": 1}

    def steps(self, settings: MyGameSettings) -> list[Step]:
        return [Step("send", ["investor"]), Step("return", ["trustee"])]

    def skips(self, settings: MyGameSettings, turn: Turn) -> bool:
        return turn.step == "return" and not turn.group_turns.value("sent")

    def memory(self, settings: MyGameSettings) -> int:
        return 5

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        settings, sent = self.settings_of(session), turn.group_turns.value("sent", 0)
        own = [turns[turn.seat_id] for _, turns in sorted(past.items()) if turn.seat_id in turns]
        history = [{"round": each.round, "payoff": round(each.payoff or 0)} for each in own]
        for row, each in zip(history, own, strict=True):
            row |= {name: each.group_turns.value(name) for name in ("sent", "returned")}
        most = settings.endowment if turn.step == "send" else sent * settings.multiplier
        total = round(own[-1].total or 0) if own else 0
        return {"round": turn.round, "sent": sent, "most": most, "total": total, "history": history}

    def longest_view(self, settings: MyGameSettings) -> View:
        history = [{"round": number, "payoff": 12, "sent": 10, "returned": 12} for number in range(1, 6)]
        return {"round": settings.rounds, "sent": 4, "most": settings.endowment, "history": history}

    def prompt(self, settings: MyGameSettings, view: View) -> Prompt:
        history = "\n".join(PAST.format(**row) for row in view["history"])
        return Prompt("", fill(settings.prompt, dict(settings) | view | {"history": history}))

    def has_free_text(self, settings: MyGameSettings) -> bool:
        return False

    def read_form(self, settings: MyGameSettings, turn: Turn, form: Mapping[str, object]) -> Move:
        return _move(turn.view, str(form.get("points", "")))

    def read_reply(self, settings: MyGameSettings, view: View, reply: str) -> Move:
        return _move(view, reply)

    def scripted(self, settings: MyGameSettings, view: View, random: Random) -> Move:
        return _move(view, str(round(view["most"] * random.uniform(0.2, 0.8))))

    def settle(self, session: Session, seats: Seats, turns: Turns) -> None:
        """Whoever misses their turn earns nothing. An investor whose trustee does not answer keeps the endowment."""
        settings, (investor, trustee) = self.settings_of(session), turns
        start, sent, returned = settings.endowment, turns.value("sent"), turns.value("returned")
        moved, back = (0, 0) if sent is None or returned is None else (sent, min(returned, sent * settings.multiplier))
        turns.pay(investor.seat, 0 if sent is None else start - moved + back)
        turns.pay(trustee.seat, 0 if sent and returned is None else start + moved * settings.multiplier - back)


def _move(view: View, text: str) -> Move:
    numbers = re.findall(r"-?[0-9]+(?:[.,][0-9]+)?", text)  # Picking one of two would choose the result.
    if len(numbers) != 1 or numbers[0] not in map(str, range(view["most"] + 1)):
        raise InputError(gettext("Please give one whole number from 0 to {most}.").format(most=view["most"]))
    return Move(numbers[0], values={"sent" if view["step"] == "send" else "returned": int(numbers[0])})
