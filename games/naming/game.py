"""The naming game's rules."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random

from django.db.models import Avg, QuerySet

from games.naming import minimal
from games.naming.names import LONGEST_NAME, in_pool, key, mentions_name, read_name
from games.naming.settings import NamingSettings
from games.naming.standing import standing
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
    Standing,
    Value,
    View,
    Words,
    clean_text,
    quoted,
    shown_text,
)
from sessions.models import Seat, Session, Turn
from sessions.repair import RepairingGame
from studies.placeholders import fill

RECENT_ROUNDS = 6  # with everyone paired, these hold the 3N pairs by which a convention is judged

MATCHED = Value("matched", bool, "Whether the two partners picked the same name. Blank unless both picked one.")
POOL = Value("pool", str, "The names on offer, as a JSON list. Empty if names are invented.", "seat", "neither")
COMMITTED_NAME = Value("committed_name", str, "The name that a committed seat last played.", "seat", "neither")


class Naming(RepairingGame[NamingSettings]):
    """Pairs try to give the same name, until a convention spreads through the group."""

    name = "naming"
    schema = NamingSettings
    is_paired = True
    is_local = True
    values = (MATCHED, POOL, COMMITTED_NAME)
    columns = ("partner", "role", "matched", "payoff", "total", "told")
    curve = Curve("Share of pairs that match", "matched", (0, 1))

    def arrange(self, session: Session, seats: Sequence[Seat]) -> None:
        for seat in seats:
            seat.role = seat.role or ADAPTIVE
            POOL.write(seat, json.dumps(self.settings_of(session).names, ensure_ascii=False))
            COMMITTED_NAME.write(seat, self._committed_name(session, seat) if seat.role == COMMITTED else None)

    def admit(self, session: Session, seat: Seat, before: Seat | None) -> None:
        self.arrange(session, [seat])

    def _committed_name(self, session: Session, seat: Seat) -> str:
        """The given name, or that of earlier committed seats, or the least used: lately, then ever, then by lot."""
        settings = self.settings_of(session)
        if given := settings.committed_name:
            return in_pool(given, settings.names) or given
        if earlier := session.seats.filter(role=COMMITTED).exclude(values={}).last():
            return str(COMMITTED_NAME.read(earlier))
        played = list(session.turns.exclude(settled_at=None).values_list("round", "text"))
        lately = Counter(name for number, name in played if number >= (seat.first_round or 0) - RECENT_ROUNDS)
        ever = Counter(name for _, name in played)
        by_lot = session.random("committed name").sample(settings.names, len(settings.names))
        return min(by_lot, key=lambda name: (lately[name], ever[name]))

    def open(self, session: Session, seat: Seat, turn: Turn, previous: Turn | None) -> Move | None:
        if seat.role != COMMITTED:
            return None
        if self.settings_of(session).committed_name:  # an event may have changed it
            COMMITTED_NAME.write(seat, self._committed_name(session, seat))
        return Move(str(COMMITTED_NAME.read(seat)))

    def memory(self, settings: NamingSettings) -> int:
        return max(settings.memory, 1)

    def rounds_shown(self, settings: NamingSettings) -> int:
        """A scripted seat can repeat an invented name however long ago it heard it."""
        return settings.memory if settings.names else settings.rounds

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        settings = self.settings_of(session)
        own = [each for number in sorted(past) if (each := past[number].get(turn.seat_id)) and each.settled_at]
        history = [
            {
                "round": each.round,
                "own": each.text or None,
                "partner": shown_text(past[each.round].get(each.partner_id or 0)),
                "sat_out": each.partner_id is None,
                "told": LABEL_WORDS[each.told],
                "matched": bool(MATCHED.read(each)),
                "pay": f"{each.payoff:+.0f}",
            }
            for each in own
            if each.payoff is not None and each.round >= turn.round - settings.memory
        ]
        order = session.random("names", turn.round, seats[turn.seat_id].position)
        return {
            "round": turn.round,
            "total": f"{next((each.total for each in reversed(own) if each.total is not None), 0):.0f}",
            "told": LABEL_WORDS[turn.told],
            "names": [{"name": name} for name in order.sample(settings.names, len(settings.names))],
            "history": history,
        }

    def prompt(self, settings: NamingSettings, view: View) -> Prompt:
        names = [row["name"] for row in view["names"]]
        lines = [
            f"Round {row['round']}: you picked {quoted(row['own'])}; your partner"
            + (f" ({row['told']})" if row["told"] else "")
            + f" picked {quoted(row['partner'])}; you got {row['pay']} points."
            for row in view["history"]
        ]
        values = {
            "rounds": settings.rounds,
            "round": view["round"],
            "match_pay": f"{settings.match_pay:+}",
            "mismatch_pay": settings.mismatch_pay,
            "max_characters": LONGEST_NAME,
            "names": ", ".join(map(quoted, names)),
            "history": "\n".join(["Your latest rounds:", *lines]) if lines else "",
            "total": view["total"],
            "partner": f"Your partner in this round is {view['told']}." if view["told"] else "",
        }
        values["task"] = fill(settings.pool_prompt if names else settings.invent_prompt, values)
        schema = {
            "type": "object",
            "properties": {"name": {"type": "string", **({"enum": names} if names else {})}},
            "required": ["name"],
            "additionalProperties": False,
        }
        return Prompt(fill(settings.system_prompt, values), fill(settings.turn_prompt, values), schema)

    def longest_view(self, settings: NamingSettings) -> View:
        name = max(settings.names, key=len, default=("Marisol " * LONGEST_NAME)[:LONGEST_NAME].strip())
        told = "" if settings.identity == "hidden" else LABEL_WORDS["human"]
        row = {"own": name, "partner": name, "told": told, "matched": True, "pay": f"{settings.match_pay:+}"}
        return {
            "round": settings.rounds,
            "total": str((settings.rounds - 1) * settings.match_pay),
            "told": told,
            "names": [{"name": each} for each in settings.names],
            "history": [row | {"round": n} for n in range(max(settings.rounds - settings.memory, 1), settings.rounds)],
        }

    def sample_views(self, settings: NamingSettings) -> dict[str, View]:
        last = self.longest_view(settings)
        return {"The first round": last | {"round": 1, "total": "0", "history": []}, "The last round": last}

    def has_free_text(self, settings: NamingSettings) -> bool:
        return not settings.names

    def read_form(self, settings: NamingSettings, turn: Turn, form: Mapping[str, object]) -> Move:
        return Move(_checked(form.get("text"), settings.names))

    def read_reply(self, settings: NamingSettings, view: View, reply: str) -> Move:
        return Move(_checked(read_name(reply, settings.names), settings.names))

    def repair_prompt(self, settings: NamingSettings, view: View, reply: str) -> Prompt:
        if not mentions_name(reply, settings.names):
            raise InputError("The reply gives no name to ask about.")
        return Prompt("", fill(settings.repair_prompt, {"reply": quoted(reply)}), self.prompt(settings, view).schema)

    def read_repair(self, settings: NamingSettings, view: View, reply: str, answer: str) -> Move:
        move = self.read_reply(settings, view, answer)
        if key(move.text) not in key(reply):
            raise InputError("The name is not in the reply that was asked about.")
        return move

    def scripted_views(self, session: Session, turns: Sequence[Turn], views: Sequence[View]) -> Sequence[View]:
        return [{"inventory": names} for names in minimal.inventories(turns)]

    def scripted(self, settings: NamingSettings, view: View, random: Random) -> Move:
        return Move(random.choice(view.get("inventory") or settings.names or [minimal.invented(random)]))

    def settle(self, session: Session, seats: Seats, turns: Sequence[Turn]) -> None:
        settings = self.settings_of(session)
        picked = {turn.seat_id: key(turn.text) for turn in turns if turn.text}
        alone = [turn.seat_id for turn in turns if turn.text and turn.partner_id not in picked]
        mean_pay = dict(Turn.objects.filter(seat__in=alone).values_list("seat").annotate(Avg("payoff")))
        for turn in turns:
            if not turn.text:
                turn.payoff = settings.mismatch_pay
            elif turn.partner_id not in picked:
                turn.payoff = max(round(mean_pay.get(turn.seat_id) or 0), 0)
            else:
                MATCHED.write(turn, matched := picked[turn.seat_id] == picked[turn.partner_id])
                turn.payoff = settings.match_pay if matched else settings.mismatch_pay
            seat = seats[turn.seat_id]
            seat.total = turn.total = seat.total + turn.payoff

    def practise(self, settings: NamingSettings, say: Words, form: Mapping[str, object]) -> list[tuple[str, str]]:
        """The practice has names of its own, so that it favours none of the pool."""
        words = say["practice"]
        partner = words["naming_second"].strip()
        name = _checked(form.get("text"), [words["naming_first"].strip(), partner] if settings.names else [])
        pay = settings.match_pay if key(name) == key(partner) else settings.mismatch_pay
        return [(words["naming_you"], name), (words["naming_partner"], partner), (words["points"], f"{pay:+}")]

    def curve_points(self, session: Session, turns: QuerySet[Turn]) -> dict[int, float | None]:
        """Over all pairs, as in the report, so those with a committed seat count too."""
        rounds: dict[int, list[bool]] = defaultdict(list)
        failed = set(turns.filter(status=Turn.Status.FAILED).values_list("round", "seat"))
        for number, matched, *pair in turns.order_by("round").values_list("round", MATCHED.path, "seat", "partner"):
            rounds[number] += [] if matched is None or any((number, seat) in failed for seat in pair) else [matched]
        return {number: sum(each) / len(each) if each else None for number, each in rounds.items()}

    def closeness(self, settings: NamingSettings, moves: Sequence[Move]) -> Closeness:
        return Closeness.of_choices(lambda move: key(move.text))

    def standing(self, session: Session, turns: QuerySet[Turn]) -> Standing | None:
        return standing(session, turns)


def _checked(text: object, pool: Sequence[str]) -> str:
    if not pool:
        if len((name := clean_text(text, LONGEST_NAME)).splitlines()) > 1:
            raise InputError("A name has to fit on one line.")
        return name
    if isinstance(text, str) and (listed := in_pool(text, pool)):
        return listed
    raise InputError("Please pick one of the names.")
