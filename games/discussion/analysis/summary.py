"""One discussion's measures."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Literal

import numpy as np

from analysis.measures.conversation import inequality, similarity_between_authors
from analysis.measures.vectors import Flags, divide, mean
from analysis.report.parts import KINDS, some
from analysis.results import Kind
from analysis.summaries.messages import REMOVED, Messages
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Undefined, explain
from games.discussion.analysis.results import Discussion, OfKind, Speaker, Succession

MEMBER, MEDIATOR = "member", "mediator"
SILENT = "No member wrote anything."


class Talk:
    """A session's messages, and what each seat wrote. Members are all seats but the mediators."""

    def __init__(self, session: SessionTurns) -> None:
        self.session, self.messages = session, Messages(session)
        roles, authors = np.char.lower(session.column("role", "").astype(str)), self.messages.authors
        self.is_member: Flags = ~(roles == MEDIATOR).any(axis=1)
        self.sent = np.bincount(authors, minlength=len(session.players))
        self.words = np.bincount(authors, self.messages.words, len(session.players))
        self.previous = self.messages.previous()
        self.gaps = np.where(self.previous >= 0, self.messages.seconds - self.messages.seconds[self.previous], np.nan)

    def lacks_words(self) -> str:
        total = self.words[self.is_member].sum()
        return REMOVED if math.isnan(total) else "" if total else SILENT

    def lacks_kind(self, *kinds: Kind, of_silent: bool = True) -> str:
        """A silent member's kind changes no total, so it is needed only where members are counted."""
        if "unknown" in np.array(self.session.kinds)[self.is_member & (of_silent | (self.sent > 0))]:
            return "The transcript does not give the kind of every member."
        absent = [kind for kind in kinds if not (self.session.is_kind[kind] & self.is_member).any()]
        return f"The session has no {absent[0]}s among its members." if absent else ""

    def median_gap(self, seats: Flags) -> float | Undefined:
        if np.isnan(self.messages.seconds).all():
            return Undefined("The transcript gives no times of messages.")
        if (self.gaps < 0).any():
            return Undefined("The times of the messages do not follow their order.")
        gaps = self.gaps[seats[self.messages.authors] & ~np.isnan(self.gaps)]
        return float(np.median(gaps)) if len(gaps) else Undefined("None of these members' messages follows another.")


def discussion_summary(session: SessionTurns) -> Discussion[Undefined]:
    talk = Talk(session)
    members, messages, words = talk.is_member, talk.messages, talk.words
    agents = members & session.is_kind["agent"]
    lacks_kinds, lacks_writers = talk.lacks_kind(*KINDS), talk.lacks_kind(*KINDS, of_silent=False)
    chance = math.nan if lacks_kinds else agents.sum() / members.sum()
    share = math.nan if lacks_writers else float(divide(words[agents].sum(), words[members].sum()))
    return {
        "members": int(members.sum()),
        "unit": messages.unit,
        "messages": int(talk.sent[members].sum()),
        "words": _whole(words[members].sum()),
        "by_kind": {kind: _of_kind(talk, kind) for kind in KINDS},
        "inequality": explain(inequality(words[members]), talk.lacks_words() or "This needs two members."),
        "agent_share": explain(share, lacks_writers or talk.lacks_words()),
        "agent_share_of_members": explain(chance, lacks_kinds),
        "agent_share_excess": explain(share - chance, lacks_kinds or talk.lacks_words()),
        "median_gap": talk.median_gap(members),
        "similarity": _similarity(talk),
        "speakers": list(_speakers(talk)),
        "follows": _follows(talk),
        "timeline": {
            "player": list(messages.rows["player"]),
            "round": list(messages.rows["round"]),
            "seconds": explain(messages.seconds, "The transcript gives no time of this message."),
            "words": list(map(_whole, messages.words)),
        },
    }


def _whole(words: float) -> int | Undefined:
    return Undefined(REMOVED) if math.isnan(words) else int(words)


def _of_kind(talk: Talk, kind: Kind) -> OfKind[Undefined]:
    seats = talk.is_member & talk.session.is_kind[kind]
    if reason := talk.lacks_kind(kind, of_silent=False):
        none = Undefined(reason)
        return {
            "members": int(seats.sum()),
            "messages": none,
            "words": none,
            "words_per_member": none,
            "median_gap": none,
        }
    lack = talk.lacks_kind(kind)
    return {
        "members": int(seats.sum()),
        "messages": int(talk.sent[seats].sum()),
        "words": _whole(talk.words[seats].sum()),
        "words_per_member": Undefined(lack) if lack else explain(float(talk.words[seats].mean()), REMOVED),
        "median_gap": talk.median_gap(seats),
    }


def _speakers(talk: Talk) -> Iterator[Speaker[Undefined]]:
    for player, row in talk.session.by_player(range(len(talk.sent))).items():
        yield {
            "player": player,
            "kind": talk.session.kinds[row],
            "is_mediator": not talk.is_member[row],
            "messages": int(talk.sent[row]),
            "words": _whole(talk.words[row]),
        }


def _follows(talk: Talk) -> list[Succession]:
    names = list(talk.messages.rows["player"])
    pairs = Counter((names[before], name) for before, name in zip(talk.previous, names, strict=True) if before >= 0)
    return [{"first": first, "next": then, "count": count} for (first, then), count in sorted(pairs.items())]


def _similarity(talk: Talk) -> dict[Literal["first_half", "second_half", "change"], float | Undefined]:
    """Each group's messages are halved by their number. A group counts if two members wrote in each half."""
    halves, authors = [], talk.messages.authors
    if not (reason := talk.lacks_words()):
        e, groups = talk.messages.embeddings(), np.array(talk.messages.column("group"), dtype=str)
        for group in np.unique(groups):
            own = np.flatnonzero(talk.is_member[authors] & (groups == group))
            parts = own[: len(own) // 2], own[(len(own) + 1) // 2 :]
            halves.append([similarity_between_authors(e[part], authors[part]) for part in parts])
    both = np.reshape(halves, (-1, 2))
    first, second = mean(both[~np.isnan(both).any(axis=1)], axis=0)
    reason = reason or "This needs two members who wrote in each half of the discussion."
    return explain({"first_half": first, "second_half": second, "change": second - first}, reason)


def session_notes(session: SessionTurns) -> Iterator[str]:
    yield from Messages(session).notes()
    roles = {role.lower() for role in session.column("role", "").flat}
    if others := sorted(roles - {"", MEMBER, MEDIATOR}):
        yield (
            f"These roles count as members: {some(others)}. If one is a mediator's, say so "
            f"(--recode role:VALUE={MEDIATOR})."
        )
    if len(set(session.column("group").flat) - {None}) > 1:
        yield "The session has several groups. Totals, inequality and the agents' share are of all its members."
