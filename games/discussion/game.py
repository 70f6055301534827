"""The discussion game's rules."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random

from django.db.models import QuerySet
from django.utils.translation import gettext_noop

from games.discussion.script import scripted_message
from games.discussion.settings import MEDIATOR, MEMBER, DiscussionSettings
from sessions import talk
from sessions.game import LABEL_WORDS, Curve, Game, Move, Past, Prompt, Seat, Seats, Session, Step, Turn, Value, View
from studies.placeholders import fill
from studies.translation import translated

MEDIATOR_ALIAS = gettext_noop("Mediator")
INFORMATION = Value(
    "information", int, "Which text of the private information the seat holds, from 1.", of="seat", data="neither"
)


class Discussion(Game[DiscussionSettings]):
    """A group talks about a topic in a chat, with or without a mediator."""

    name = "discussion"
    schema = DiscussionSettings
    is_local = True
    values = (INFORMATION, Value("topic", str, "The topic or task.", of="setting"))
    columns = ()
    curve = Curve("Messages")

    def roles(self, settings: DiscussionSettings) -> Mapping[str, int]:
        return {MEMBER: settings.seats_per_group}

    def steps(self, settings: DiscussionSettings) -> Sequence[Step]:
        return [Step("talk", seconds=settings.minutes * 60, repeats=True)]

    def speaks_at_once(self, settings: DiscussionSettings, role: str) -> bool:
        return role == MEDIATOR and settings.mediator == "visible"

    def alias(self, session: Session, seat: Seat, role: str) -> str:
        if self.speaks_at_once(self.settings_of(session), role):
            return translated(MEDIATOR_ALIAS, session.settings.language)
        return super().alias(session, seat, role)

    def arrange(self, session: Session, seats: Sequence[Seat]) -> None:
        groups: dict[int | None, list[Seat]] = defaultdict(list)
        for seat in seats:
            groups[seat.group].append(seat)
        for members in groups.values():
            self._deal_information(session, members, Counter())

    def admit(self, session: Session, seat: Seat, before: Seat | None) -> None:
        if seat.role == MEDIATOR:
            INFORMATION.write(seat, None)
        elif INFORMATION.read(seat) is None:
            held = Counter(other.values.get(INFORMATION.name) for other in session.seats.filter(group=seat.group))
            self._deal_information(session, [seat], held)

    def _deal_information(self, session: Session, seats: Sequence[Seat], held: Counter[int]) -> None:
        """Give each member the text that the fewest hold. The draw goes by position, which says nothing of kind."""
        numbers = range(1, len(self.settings_of(session).private_information) + 1)
        if not numbers:
            return
        members = sorted((seat for seat in seats if seat.role != MEDIATOR), key=lambda seat: seat.position)
        random = session.random("information", *{seat.group for seat in members if seat.group})
        for seat in random.sample(members, len(members)):
            number = min(random.sample(numbers, len(numbers)), key=lambda each: held[each])
            held[number] += 1
            INFORMATION.write(seat, number)

    def memory(self, settings: DiscussionSettings) -> int:
        return settings.rounds

    def view(self, session: Session, seats: Seats, turn: Turn, past: Past) -> View:
        settings, number = self.settings_of(session), seats[turn.seat_id].values.get(INFORMATION.name)
        return self._shown(settings, turn.round, settings.private_information[number - 1] if number else None)

    def longest_view(self, settings: DiscussionSettings) -> View:
        return self._shown(settings, settings.rounds, max(settings.private_information, key=len, default=None))

    def sample_views(self, settings: DiscussionSettings) -> dict[str, View]:
        views = self.longest_views(settings)
        return {f"A {view['role']}": view | {"messages": view["messages"][-3:]} for view in views}

    def _shown(self, settings: DiscussionSettings, number: int, information: str | None) -> View:
        return {
            "round": number,
            "topic": settings.topic,
            "information": information,
            "about_others": settings.about_others,
            "has_visible_mediator": settings.mediator == "visible",
        }

    def prompt(self, settings: DiscussionSettings, view: View) -> Prompt:
        others = [
            f"{alias} ({LABEL_WORDS[view['labels'][alias]]})" if alias in view["labels"] else alias
            for alias in view["speakers"]
            if alias != view["alias"]
        ]
        private = view["information"] and f"Only you have been told this, and you may share it: {view['information']}"
        values = {
            "alias": view["alias"],
            "others": ", ".join(others) or "not known yet",
            "topic": view["topic"],
            "minutes": f"{settings.minutes:g}",
            "round": min(view["round"], settings.rounds),
            "rounds": settings.rounds,
            "about_others": view["about_others"],
            "information": private or "",
            "persona": "",
            "manner": settings.hidden_mediator_prompt if settings.mediator == "hidden" else "",
            "messages": talk.transcript(view["messages"]),
            "seconds_left": view.get("seconds_left", 0),
            "length": talk.length_request(view, settings.language),
        }
        system = settings.mediator_prompt if view["role"] == MEDIATOR else settings.member_prompt
        return Prompt(fill(system, values), fill(settings.turn_prompt, values), talk.SPEECH_SCHEMA)

    def read_reply(self, settings: DiscussionSettings, view: View, reply: str) -> Move:
        return Move(talk.read_speech(reply, settings.max_characters))

    def scripted(self, settings: DiscussionSettings, view: View, random: Random) -> Move:
        return Move(scripted_message(settings, view, random)[: settings.max_characters])

    def curve_points(self, session: Session, turns: QuerySet[Turn]) -> dict[int, float | None]:
        written = Counter(session.turns.messages().values_list("round", flat=True))
        return {number: written[number] for number in sorted(set(turns.values_list("round", flat=True)))}
