"""The reference game's rules."""

from collections.abc import Mapping, Sequence
from random import Random

from games.reference import prompts, script
from games.reference.settings import DIRECTOR, MATCHER, ReferenceSettings
from language.errors import InputError
from sessions.game import (
    Curve,
    Game,
    Move,
    Past,
    Picture,
    Prompt,
    Seats,
    Session,
    Step,
    Turn,
    Turns,
    Value,
    View,
)

MADE_UP_DESCRIPTION = "It looks like someone kneeling, with one arm stretched out to the right."


class Reference(Game[ReferenceSettings]):
    """A director describes a picture in a chat, and a matcher picks it out."""

    name = "reference"
    schema = ReferenceSettings
    is_local = True
    values = (
        Value("repetition", int, "The pass through the figures, from 1.", data="neither"),
        Value("target", str, "The name of the figure that the director was shown.", data="neither"),
        Value("target_number", int, "The target's place in the setting `figures`, from 1.", data="neither"),
        Value("pick", int, "The place in the setting `figures` of the figure that a matcher picked, from 1."),
        Value("correct", float, "The share of the matchers present who picked the target.", data="pseudonymous"),
    )
    columns = ()
    curve = Curve("Share of right picks", "correct", (0, 1))

    def roles(self, settings: ReferenceSettings) -> Mapping[str, int]:
        return {DIRECTOR: 1, MATCHER: settings.matchers}

    def steps(self, settings: ReferenceSettings) -> Sequence[Step]:
        return [Step("talk", seconds=settings.minutes * 60, repeats=True)]

    def regroups(self, settings: ReferenceSettings, number: int) -> bool:
        return settings.repetition_of(number) != settings.repetition_of(number - 1)

    def decides(self, settings: ReferenceSettings, role: str) -> bool:
        return role == MATCHER

    def ends(self, settings: ReferenceSettings, turns: Turns) -> bool:
        return all("pick" in turn.values for turn in turns.where(role=MATCHER))

    def plan(self, session: Session, seats: Seats, turns: Sequence[Turn]) -> None:
        for turn in turns:
            turn.values |= self._trial(session, turn.round)

    def _trial(self, session: Session, number: int) -> View:
        """All groups share one order of targets, so that a change of partners cannot repeat or skip a figure."""
        settings = self.settings_of(session)
        figures, repetition = settings.figures, settings.repetition_of(number)
        target = session.random("targets", repetition).sample(figures, len(figures))[(number - 1) % len(figures)]
        return {"repetition": repetition, "target": target, "target_number": figures.index(target) + 1}

    def settle(self, session: Session, seats: Seats, turns: Turns) -> None:
        """A matcher who lets the time run out is wrong. One who is absent, or whom a leaver cuts off, is left out."""
        matchers, target = turns.where(role=MATCHER), turns.value("target_number")
        limit = round(self.seconds_for(self.settings_of(session), "talk", MATCHER), 3)
        late = [turn for turn in matchers if turn.status == Turn.Status.PASSED and (turn.seconds or 0) >= limit]
        present = [*(turn for turn in matchers if turn.status == Turn.Status.ANSWERED), *late]
        right = [turn for turn in present if turn.values.get("pick") == target]
        share = len(right) / len(present) if present else 0.0
        for turn in turns:
            turns.pay(seats[turn.seat_id], share if turn.role == DIRECTOR else float(turn in right))
            if present:
                turn.values["correct"] = share

    def memory(self, settings: ReferenceSettings) -> int:
        return settings.remembered_rounds

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        settings = self.settings_of(session)
        order = session.random("order", turn.round, seats[turn.seat_id].position).sample(
            settings.figures, len(settings.figures)
        )
        played = [past[number][turn.seat_id] for number in sorted(past) if turn.seat_id in past[number]]
        history = [
            {
                "round": each.round,
                "director": self._director(session, seats, each),
                "target": order.index(each.values["target"]) + 1,
                "pick": order.index(settings.figures[pick - 1]) + 1 if (pick := each.values.get("pick")) else None,
                "right": sum(bool(other.payoff) for other in each.group_turns.where(role=MATCHER)),
                "matchers": len(each.group_turns.where(role=MATCHER)),
            }
            for each in played
            if each.group
        ]
        trial = self._trial(session, turn.round) | turn.values  # A replayed transcript has targets of its own.
        target = trial["target"] if turn.role == DIRECTOR and turn.members else None
        total = next((each.total for each in reversed(played) if each.total is not None), 0)
        return self._shown(settings, turn.round, order, target, history) | {
            "director": self._director(session, seats, turn),
            "total": round(total, 2),
        }

    def _director(self, session: Session, seats: Seats, turn: Turn) -> str:
        held = (seats[seat_id] for seat_id, role in turn.members.items() if role == DIRECTOR)
        return next((self.alias(session, seat, DIRECTOR) for seat in held), "")

    def _shown(
        self, settings: ReferenceSettings, number: int, order: Sequence[str], target: str | None, history: list[View]
    ) -> View:
        """The last outcome marks figures of the array, so that a model is sent no picture besides it and the target."""
        last = history[-1] if history else {}
        figures = [
            {
                "number": place,
                "picture": Picture(name),
                "is_target": name == target,
                "was_target": place == last.get("target"),
                "was_mistaken": place == last.get("pick") != last.get("target"),
            }
            for place, name in enumerate(order, 1)
        ]
        return {
            "round": number,
            "repetition": settings.repetition_of(min(number, settings.rounds)),
            "figures": figures,
            "target": Picture(target) if target else None,
            "history": history,
            "last_matchers": last.get("matchers"),
            "last_right": last.get("right"),
            "was_solved": bool(last) and last["right"] == last["matchers"],
        }

    def longest_view(self, settings: ReferenceSettings) -> View:
        numbers = range(max(settings.rounds - settings.remembered_rounds, 1), settings.rounds + 1)
        outcome = {"director": "Otter", "pick": None, "right": settings.matchers, "matchers": settings.matchers}
        history = [outcome | {"round": each, "target": each % len(settings.figures) + 1} for each in numbers[:-1]]
        message = {"speaker": "Otter", "own": False, "text": MADE_UP_DESCRIPTION, "seconds": 5.0}
        view = self._shown(settings, settings.rounds, settings.figures, None, history)
        messages = [message | {"number": each, "round": each} for each in numbers]
        return view | {"director": "Otter", "total": 0, "messages": messages}

    def longest_views(self, settings: ReferenceSettings) -> list[View]:
        """Only the director has a target."""
        directing = self._shown(settings, settings.rounds, settings.figures, settings.figures[0], [])
        target = {key: directing[key] for key in ("figures", "target")}
        views = super().longest_views(settings)
        return [view | target | {"alias": "Otter"} if view["role"] == DIRECTOR else view for view in views]

    def sample_views(self, settings: ReferenceSettings) -> dict[str, View]:
        views = self.longest_views(settings)
        return {f"A {view['role']}": view | {"history": view["history"][-2:]} for view in views}

    def prompt(self, settings: ReferenceSettings, view: View) -> Prompt:
        return prompts.prompt_for(settings, view)

    def _move(self, settings: ReferenceSettings, view: View, message: str, number: int) -> Move:
        if not number:
            return Move(message)
        return Move(message, values={"pick": settings.figures.index(view["figures"][number - 1]["picture"]) + 1})

    def read_form(self, settings: ReferenceSettings, turn: Turn, form: Mapping[str, object]) -> Move:
        if turn.role != MATCHER:
            raise InputError("Only a matcher picks a figure.")
        if (pick := str(form.get("pick"))) not in (str(figure["number"]) for figure in turn.view["figures"]):
            raise InputError("Please pick one of the figures.")
        return self._move(settings, turn.view, "", int(pick))

    def read_reply(self, settings: ReferenceSettings, view: View, reply: str) -> Move:
        return self._move(settings, view, *prompts.read_message_and_pick(settings, view, reply))

    def scripted(self, settings: ReferenceSettings, view: View, random: Random) -> Move:
        if view["role"] == DIRECTOR:
            return Move(script.direct(settings, view)[: settings.max_characters])
        return self._move(settings, view, *script.match(settings, view, random))
