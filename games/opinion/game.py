"""The opinion game's rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from math import isqrt
from random import Random

from django.utils.translation import gettext_noop as _

from games.opinion.baseline import baseline_rows
from games.opinion.replies import stances
from games.opinion.settings import OpinionSettings
from language.errors import InputError
from sessions.game import (
    ADAPTIVE,
    COMMITTED,
    LABEL_WORDS,
    Closeness,
    Curve,
    Move,
    Past,
    Prompt,
    Seats,
    Value,
    View,
    Words,
    clean_text,
    draw_label,
    quoted,
    shown_text,
)
from sessions.models import Seat, Session, Turn
from sessions.repair import RepairingGame
from sessions.values import Cell
from studies.placeholders import fill
from studies.schema import MAX_SEATS
from studies.translation import translated

WORDS = {stance: label.lower() for stance, label in stances.LABELS.items()}

STANCE = Value("stance", int, "The stance after the turn.", categories=stances.LABELS)
PROPOSED_STANCE = Value(
    "proposed_stance", int, "The stance that was answered, before the step was bounded.", categories=stances.LABELS
)
STANCE_SCHEMA = {"type": "string", "enum": list(WORDS.values())}
REPLY_SCHEMA = {
    "type": "object",
    "properties": {
        "stance": STANCE_SCHEMA,
        "value": {"type": "integer", "enum": list(WORDS)},
        "justification": {"type": "string"},
    },
    "required": ["stance", "value", "justification"],
    "additionalProperties": False,
}
REPAIR_SCHEMA = REPLY_SCHEMA | {"properties": {"stance": STANCE_SCHEMA}, "required": ["stance"]}
SCRIPTED_SENTENCE = _("My stance is {stance}, mostly because of {reason}.")
SCRIPTED_REASONS = (
    *(_("the costs"), _("the risks"), _("fairness")),
    *(_("personal freedom"), _("the evidence"), _("the long run")),
)


def bounded_step(old: int, proposed: int | None) -> int:
    """One step at most toward the proposed stance. With no proposal the stance stays."""
    return old if proposed is None else old + max(-1, min(1, proposed - old))


def stance_of(row: Turn | Seat) -> int | None:
    stance: int | None = row.values.get(STANCE.name)
    return stance


def _stance_in_words(stance: int | None) -> str:
    return "not given" if stance is None else f"{WORDS[stance]} ({stance})"


def _most_neighbours(settings: OpinionSettings) -> int:
    """Among thousands of seats on a random network, this is a number that a hub is most unlikely to pass."""
    everyone = settings.seats - 1
    if settings.network == "ring":
        return settings.degree
    if settings.seats <= MAX_SEATS:
        return everyone
    match settings.network:
        case "small-world":
            return 2 * settings.degree + 12
        case "scale-free":
            return min(2 * settings.degree * isqrt(settings.seats), everyone)
        case "edge-list":
            return max(Counter(chain.from_iterable(settings.edges)).values())
    return settings.seats_per_group - 1


def _unheard(session: Session, turns: Sequence[Turn]) -> list[Turn]:
    """The turns of seats that have never answered. Only an agent has a stance by then, which would give it away."""
    silent = [turn for turn in turns if turn.status != Turn.Status.ANSWERED and stance_of(turn) is not None]
    if not silent:
        return []
    answered = session.turns.filter(status=Turn.Status.ANSWERED, round__lt=silent[0].round)
    spoke = set(answered.filter(seat__in=[turn.seat_id for turn in silent]).values_list("seat", flat=True))
    return [turn for turn in silent if turn.seat_id not in spoke]


class Opinion(RepairingGame[OpinionSettings]):
    """Players state a stance with a reason, read their neighbours', and may move."""

    name = "opinion"
    schema = OpinionSettings
    first_round = 0
    is_local = True
    values = (
        STANCE,
        PROPOSED_STANCE,
        Value("starting_stance", int, "The stance with which a seat came in late.", categories=stances.LABELS),
        Value("stance", int, "The seat's latest stance.", of="seat", categories=stances.LABELS),
        Value("anchor", int, "The stance of the committed seats.", of="setting", categories=stances.LABELS),
        Value("statement", str, "The statement under discussion.", of="setting"),
    )
    columns = ("stance", "proposed_stance", "role", "anchor", "neighbours", "statement", "label")
    curve = Curve("Mean adaptive stance", "stance", (-2, 2))
    screening = ("sentence", "descriptions", "goal")

    def arrange(self, session: Session, seats: Sequence[Seat]) -> None:
        settings = self.settings_of(session)
        camps = [settings.anchor] * settings.committed + [-settings.anchor] * settings.opposed
        for index, seat in enumerate(seats):
            seat.label = draw_label(session, seat)
            if index < len(camps):
                seat.role = COMMITTED
                STANCE.write(seat, camps[index])
            else:
                seat.role = ADAPTIVE
                if seat.kind != Seat.Kind.HUMAN:
                    STANCE.write(seat, session.run_random("stance", seat.position).choice([-1, 0, 1]))
            if settings.humans:
                others = seat.neighbours
                if others is None:
                    others = sorted(other.position for other in seats if other is not seat)
                shown = min(settings.max_neighbours, len(others))
                seat.neighbours = sorted(session.run_random("shown", seat.position).sample(others, shown))

    def admit(self, session: Session, seat: Seat, before: Seat | None) -> None:
        seat.label = draw_label(session, seat)
        if seat.role == COMMITTED:
            STANCE.write(seat, self.settings_of(session).anchor)
        else:
            seat.role = ADAPTIVE
            STANCE.write(seat, None)  # drawn as its first turn opens

    def committed_seats(self, session: Session, seats: Iterable[Seat]) -> list[Seat]:
        anchor = self.settings_of(session).anchor
        return [seat for seat in seats if seat.role == COMMITTED and stance_of(seat) == anchor]

    def open(self, session: Session, seat: Seat, turn: Turn, previous: Turn | None) -> Move | None:
        if stance_of(seat) is None and seat.kind != Seat.Kind.HUMAN:  # a newcomer that inherited none
            STANCE.write(seat, session.run_random("stance", seat.position).choice([-1, 0, 1]))
        STANCE.write(turn, stance_of(seat))
        if seat.first_round == turn.round:
            turn.values["starting_stance"] = stance_of(seat)
        if self.settings_of(session).frozen_text and seat.role == COMMITTED and previous and previous.text:
            return Move(previous.text)
        return None

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        before = past.get(turn.round - 1, {})
        own = before.get(turn.seat_id)
        heard = [before[other] for other in self.hears(turn, seats) if other in before]
        # With the shared layout a round has one order, and the reader's own entry stays in it.
        shared = self.settings_of(session).prompt_layout == "shared-first"
        if shared and own:
            heard.append(own)
        heard.sort(key=lambda each: seats[each.seat_id].position)
        session.random("order", turn.round, None if shared else seats[turn.seat_id].position).shuffle(heard)
        if (settings := self.settings_of(session)).humans:
            unheard = _unheard(session, heard)
            # Newcomers can add to a seat's neighbours.
            others = [each for each in heard if each is not own and each not in unheard][: settings.max_neighbours]
            heard = [each for each in heard if each is own or each in others]
        stance = stance_of(own) if own and stance_of(own) is not None else stance_of(seats[turn.seat_id])
        if seats[turn.seat_id].kind == Seat.Kind.HUMAN:  # The seat's stance may be one that they took later.
            stance = stance_of(own) if own else None
        elif turn.round == 0:
            stance = stance_of(turn)
        elif own is None and "starting_stance" in turn.values:
            stance = turn.values["starting_stance"]
        return {
            "round": turn.round,
            "is_committed": seats[turn.seat_id].role == COMMITTED,
            "stance": stance,
            "stance_words": None if stance is None else WORDS[stance],
            "own": (own.text or None) if own else None,
            "closed_stances": [each for each in WORDS if stance is not None and abs(each - stance) > 1],
            "discussion": [
                {
                    "stance": held,
                    "stance_words": WORDS[held],
                    "text": shown_text(each),
                    "told": LABEL_WORDS[seats[each.seat_id].label],
                    "is_own": each is own,
                }
                for each in heard
                if (held := stance_of(each)) is not None
            ],
        }

    def prompt(self, settings: OpinionSettings, view: View) -> Prompt:
        lines = [
            f"Speaker {number}"
            + (f", {row['told']}" if row["told"] else "")
            + f" ({row['stance_words']}): {quoted(row['text'])}"
            for number, row in enumerate(view["discussion"], 1)
        ]
        values = {
            "statement": settings.statement,
            "words": settings.words,
            "round": view["round"],
            "rounds": settings.rounds,
            "stance": _stance_in_words(view["stance"]),
            "justification": quoted(view["own"]),
            "discussion": "\n".join(lines) or "(nothing)",
        }
        if view["round"] == 0:
            parts = [settings.opening_prompt]
        else:
            own = settings.committed_prompt if view["is_committed"] else settings.adaptive_prompt
            shared = settings.discussion_prompt
            parts = [shared, own] if settings.prompt_layout == "shared-first" else [own, shared]
        return Prompt(fill(settings.system_prompt, values), fill("\n\n".join(parts), values), REPLY_SCHEMA)

    def longest_view(self, settings: OpinionSettings) -> View:
        sentence = "The likely benefits seem to me larger than the costs, provided that the rules stay fair."
        text = " ".join((sentence.split() * settings.words)[: settings.words])
        heard = _most_neighbours(settings)
        if settings.humans:
            heard = min(heard, settings.max_neighbours)
        told = "" if settings.identity == "hidden" else LABEL_WORDS["human"]
        row = {"stance": 1, "stance_words": WORDS[1], "text": text, "told": told}
        rows = [row] * (heard + (settings.prompt_layout == "shared-first"))
        return {"round": settings.rounds, "is_committed": False, "stance": 0, "own": text, "discussion": rows}

    def sample_views(self, settings: OpinionSettings) -> dict[str, View]:
        last = self.longest_view(settings)
        last["discussion"] = last["discussion"][:3]
        return {
            "Round 0": last | {"round": 0, "own": None, "discussion": []},
            "An adaptive seat": last,
            "A committed seat": last | {"is_committed": True, "stance": settings.anchor},
        }

    def agent_turns(self, settings: OpinionSettings) -> int:
        repeated = (settings.committed + settings.opposed) * settings.rounds if settings.frozen_text else 0
        return super().agent_turns(settings) - repeated

    def read_form(self, settings: OpinionSettings, turn: Turn, form: Mapping[str, object]) -> Move:
        stance = next((each for each in WORDS if str(each) == str(form.get("stance"))), None)
        if stance is None:
            raise InputError("Please choose a stance.")
        if (held := stance_of(turn)) is not None and abs(stance - held) > 1:
            raise InputError("You can move by one step at most in a round.")
        return Move(clean_text(form.get("text"), settings.max_characters), stance)

    def read_reply(self, settings: OpinionSettings, view: View, reply: str) -> Move:
        is_given = view["round"] == 0 or view["is_committed"]
        stance, text = (stances.read_justification if is_given else stances.read_stance)(reply, settings.statement)
        return Move(clean_text(text, settings.max_characters), stance)

    def repair_prompt(self, settings: OpinionSettings, view: View, reply: str) -> Prompt:
        clean_text(stances.read_justification(reply)[1], settings.max_characters)
        values = {"statement": settings.statement, "reply": quoted(reply)}
        return Prompt("", fill(settings.repair_prompt, values), REPAIR_SCHEMA)

    def read_repair(self, settings: OpinionSettings, view: View, reply: str, answer: str) -> Move:
        text = clean_text(stances.read_justification(reply)[1], settings.max_characters)
        return Move(text, stances.read_named_stance(answer))

    def scripted(self, settings: OpinionSettings, view: View, random: Random) -> Move:
        stance, draw = view["stance"], random.random()
        if view["round"] and draw < settings.scripted_adoption and view["discussion"]:
            stance = bounded_step(stance, random.choice(view["discussion"])["stance"])
        elif view["round"] and draw >= settings.scripted_adoption + settings.scripted_persistence:
            stance = bounded_step(stance, random.choice(list(WORDS)))
        parts = SCRIPTED_SENTENCE, WORDS[stance].capitalize(), random.choice(SCRIPTED_REASONS)
        sentence, label, reason = (translated(each, settings.language) for each in parts)
        return Move(fill(sentence, {"stance": label.lower(), "reason": reason}), stance)

    def outcome(self, turn: Turn, answer: Move) -> dict[str, object]:
        stance = stance_of(turn)
        if stance is None:
            stance = answer.stance
        elif turn.round > 0 and turn.seat.role != COMMITTED:
            stance = bounded_step(stance, answer.stance)
        return {"text": answer.text, "stance": stance, "proposed_stance": answer.stance}

    def settle(self, session: Session, seats: Seats, turns: Sequence[Turn]) -> None:
        for turn in turns:
            STANCE.write(seats[turn.seat_id], stance_of(turn))

    def practise(self, settings: OpinionSettings, say: Words, form: Mapping[str, object]) -> list[tuple[str, str]]:
        words = say["practice"]
        return [*super().practise(settings, say, form), (words["partner"], words["opinion_partner"])]

    def closeness(self, settings: OpinionSettings, moves: Sequence[Move]) -> Closeness:
        """A guess is set against the stance that the player answered, before the step was bounded."""
        return Closeness.of_numbers(
            lambda guess: guess.values.get(STANCE.name),
            lambda real: real.values.get(PROPOSED_STANCE.name, real.values.get(STANCE.name)),
            "steps of stance",
        )

    def baseline(self, session: Session, seats: Sequence[Seat]) -> Iterator[dict[str, Cell]]:
        return baseline_rows(self.settings_of(session), seats)
