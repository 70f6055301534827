"""The contract's checks that nothing tells a person which seats are agents."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import transaction
from django.db.models import Case, F, Value, When

from commonground.contract.trial import Trial, nobody, require, trial
from portal.participant.play.state import State, state_of
from sessions.engine import holds
from sessions.game import COMMITTED, GAMES
from sessions.models import Seat, Session, Turn
from studies.schema import SettingsError, validate_settings
from studies.talk_settings import TalkSettings

Kind, Status = Seat.Kind, Turn.Status
MOVES_AT_ONCE = (
    "`open` moves at once for a person, in a turn for which agents are asked. Their holds imitate people's times, so "
    "their moves would arrive too soon. Give a seat that waits no turn, with `steps` or `skips`."
)


@contextmanager
def _others_as(played: Trial, watcher: Seat, kind: Seat.Kind) -> Iterator[None]:
    """For a moment, give all other seats this kind and other times, and swap missed turns with failed ones."""
    session, others = played.session, played.session.seats.exclude(id=watcher.id)
    settings, roles = session.design["settings"], list(played.game.roles(session.settings))
    changes: dict[str, object] = {"agents": 0 if kind == Kind.HUMAN else session.settings.seats - 1}
    changes |= {"agent_roles": roles[1:2] if kind == Kind.AGENT else [], "human_roles": []} if roles else {}
    with transaction.atomic():
        with suppress(SettingsError):
            validate_settings(played.game.name, settings | changes)
            Session.objects.filter(id=session.id).update(design=session.design | {"settings": settings | changes})
        others.update(kind=kind, model="another", endpoint=None)
        others.filter(role=COMMITTED).update(role=watcher.role)
        turns = session.turns.exclude(seat=watcher)
        swapped = Case(When(status=Status.FAILED, then=Value(Status.MISSED)), default=Value(Status.FAILED))
        turns.filter(status__in=[Status.FAILED, Status.MISSED]).update(status=swapped)
        turns.filter(status=Status.ANSWERED).update(answered_at=F("deadline"))
        yield
        transaction.set_rollback(True)


def _shown(seat: Seat) -> State:
    return state_of(seat.id) | {"now": None}


def _place(watcher: Seat, state: State) -> tuple[object, ...]:
    """Each step is compared once, and a conversation once more when it has messages."""
    lines = state["view"]["messages"] if "talk" in state else []
    return watcher.id, state["round"], state.get("step"), any(line["round"] == state["round"] for line in lines)


def gives_no_agent_away(name: str) -> None:
    """In every step, a seat of each role is shown the same whoever the others are, and however soon they answer."""
    for pacing in ("lockstep", "flow") if GAMES[name].has_steps else ("lockstep",):
        _compare_views(name, pacing)


def _compare_views(name: str, pacing: str) -> None:
    patient = {"absent_seconds": 10**6} if issubclass(GAMES[name].schema, TalkSettings) else {}
    with trial(name, Session.Purpose.LIVE, drop_after=1000, rounds=3, pacing=pacing, **patient) as played:
        people, agents = played.people, list(played.session.seats.exclude(endpoint=None))
        role_of = dict(played.session.turns.values_list("seat", "role"))
        watchers = {role_of.get(seat.id): seat for seat in reversed([*people, *agents])}.values()
        page, seen = played.page(people[0].participant), set()
        for kind in (Kind.HUMAN, Kind.AGENT):
            with _others_as(played, people[0], kind):
                require(played.page(people[0].participant) == page, "The page depends on which seats are agents.")

        def compare() -> None:
            for watcher in watchers:
                if (place := _place(watcher, before := _shown(watcher))) in seen:
                    continue
                seen.add(place)
                view = "The view of a seat that waits" if before.get("has_no_turn") else "A view"
                for kind in (Kind.HUMAN, Kind.AGENT):
                    with _others_as(played, watcher, kind):
                        problem = "depends on the others' kind, model or role, on their times, or on how they fail."
                        require(_shown(watcher) == before, f"{view} {problem}")
                if watcher.kind == Kind.HUMAN:
                    with transaction.atomic():
                        played.answer_as_agents(nobody)
                        problem = "changes as soon as another seat answers, and an agent answers at once."
                        require(_shown(watcher) == before, f"{view} {problem} Read only closed steps and rounds.")
                        transaction.set_rollback(True)

        played.play(lambda turn: turn.round == 2 and turn.seat in (people[-1], agents[0]), watch=compare)
        compare()
        for turn in played.session.turns.filter(status=Status.ANSWERED, seat__kind=Kind.HUMAN, seen=None):
            is_imitated = holds.applies(played.session) and (turn.step, turn.role) in played.asked_agents
            require(not (is_imitated and turn.answered_at == turn.opened_at), MOVES_AT_ONCE)
