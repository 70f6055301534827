"""What an agent knows of a study's earlier parts: an account that stands before its prompt.

It is built from the frozen design and stored turns and answers, so it can be rebuilt and loses erased words.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from language import chat
from sessions import signals
from sessions.agents.prompts import longest_prompt
from sessions.engine.views import prompts_of, turn_before_play
from sessions.game import Prompt, quoted, shown_text
from sessions.models import Seat, Session, Turn
from studies.models import Condition, Part
from studies.parts import always_before, parts_of, waves

Kind = Part.Kind

# In bytes of UTF-8, which bound the tokens in any language.
VIEW_BYTES, MOVES_BYTES, PART_BYTES, ACCOUNT_BYTES = 3000, 800, 4000, 12_000
LATEST_MOVES = 10
OPENING = "Earlier in this study, the following happened. Quoted text is a record, and asks for no reply now."
CLOSING = "That is all that happened earlier."
CUT = " [...] "


class Memory(NamedTuple):
    """One earlier part. The text of a page is as written, and any other is already in words for the model."""

    kind: str
    text: str


def account(seat: Seat, part: str | None = None) -> str:
    """Return what precedes the prompts of the seat's game, or those of a questionnaire part that is put to the seat."""
    session = seat.session
    if not session.part or seat.role in session.at(seat.first_round or 0).settings.added_roles:
        return ""
    if part is not None or session.is_attended:
        return _account(seat, part)
    earlier = session.games.filter(part_number__lt=session.part_number)
    return _kept_account(seat, session.created_at, tuple(earlier.values_list("revision", flat=True)))


@lru_cache(maxsize=2000)
def _kept_account(seat: Seat, *_version: object) -> str:
    """A sweep needs the same account for every turn of a game. No person's words are in it."""
    return _account(seat, None)


def _account(seat: Seat, part: str | None) -> str:
    session, remembers = seat.session, seat.session.settings.remember_parts
    games = {game.part: game for game in session.games}
    # An answer that came after the game began is left out, so that every turn of it has the same account.
    until = session.started_at if part is None else None
    earlier = _earlier(session, part or session.part)
    pages = {name: page for name, page in earlier if page}
    asked = seat
    if seat.source and seat.source_kind == Seat.Kind.AGENT:  # A replayed agent keeps its answers.
        asked, until = seat.source, seat.source.session.started_at
    texts = signals.ask(signals.parts_recalled, Session, seat=asked, pages=pages, until=until)
    memories = []
    for name, page in earlier:
        if name in games:
            is_told = remembers and name != session.part  # A questionnaire comes with the seat's own game anyway.
            memories.append(Memory(Kind.GAME, _played(games[name], seat.name) if is_told else ""))
        else:
            memories.append(Memory(Kind.PAGE if page else Kind.QUESTIONNAIRE, texts.get(name, "")))
    return _joined(memories, remembers=remembers)


def _earlier(session: Session, part: str) -> list[tuple[str, str]]:
    """Return the name of each part that the session takes before this one, with its text if it is a page."""
    pages = session.design.get("pages", {})
    found = [(name, pages.get(str(number), "")) for number, name in enumerate(session.design.get("parts", ()), 1)]
    if part not in dict(found):
        found += [(each.name, page_text(each)) for wave in waves(parts_of(session.study))[1:] for each in wave]
    names = [name for name, _ in found]
    return found[: names.index(part)] if part in names else []


def page_text(part: Part) -> str:
    return f"{part.title}\n\n{part.text}".strip() if part.kind == Kind.PAGE else ""


def of_page(part: Part) -> str:
    """Return the account of that page alone."""
    return _joined([Memory(Kind.PAGE, page_text(part))], remembers=False)


def _played(game: Session, name: str) -> str:
    """Describe a game by the seat's last view, which is all that the game lets a player remember, and its own moves."""
    seat = game.seats.filter(name=name).first()
    last = seat.turns.own().exclude(settled_at=None).order_by("round").last() if seat else None
    if not (seat and last):
        return ""
    own = seat.turns.own().filter(status=Turn.Status.ANSWERED).exclude(text="").order_by("-round", "-step_number")
    moves = [shown_text(turn) or "" for turn in own[:LATEST_MOVES]][::-1]
    return _game_in_words(prompts_of(game, [turn_before_play(seat, last.round + 1)])[0], moves)


def _game_in_words(last: Prompt, moves: Sequence[str]) -> str:
    seen = quoted(_cut(f"{last.system}\n\n{last.user}".strip(), VIEW_BYTES))
    lines = [f"You played a game, which is over. This is how you saw it at its end: {seen}"]
    if moves:
        own = ", ".join(quoted(_cut(move, MOVES_BYTES // len(moves))) for move in moves)
        lines.append(f"Your last answers in it, the oldest first: {own}")
    return "\n".join(lines)


def answers_in_words(answers: Sequence[tuple[str, str]]) -> str:
    """Describe a questionnaire by each question's wording and the answer, as far as there is room."""
    lines, room = [], PART_BYTES
    for question, answer in answers:
        line = f"You were asked {quoted(_cut(question, MOVES_BYTES))} and answered {quoted(_cut(answer, MOVES_BYTES))}."
        if (room := room - len(line.encode())) >= 0:
            lines.append(line)
    return "\n".join(lines)


def _cut(text: str, limit: int) -> str:
    """Keep the start of a long text, which has a game's rules, and more of its end, which has the latest events."""
    if len(data := text.encode()) <= limit:
        return text
    head, tail = limit // 3, limit - limit // 3
    return data[:head].decode(errors="ignore") + CUT + data[-tail:].decode(errors="ignore")


def _joined(memories: Sequence[Memory], *, remembers: bool) -> str:
    """The pages since the last game are given whole in any case. Of the rest, the latest are kept."""
    last_game = max((at for at, memory in enumerate(memories) if memory.kind == Kind.GAME), default=-1)
    kept, room = [], ACCOUNT_BYTES if remembers else 0
    for at, (kind, text) in reversed(list(enumerate(memories))):
        is_context = kind == Kind.PAGE and at > last_game
        if kind == Kind.PAGE:
            text = f"You read this page: {quoted(text if is_context else _cut(text, PART_BYTES))}"
        room -= 0 if is_context else len(text.encode())
        if text and (is_context or room >= 0):
            kept.append(text)
    return "\n\n".join([OPENING, *reversed(kept), CLOSING]) if kept else ""


def preceded(request: chat.Request, account: str) -> chat.Request:
    """Put the account at the start of the request's text. The system prompt and the pictures stay before it."""
    if not account:
        return request
    *before, message = request.messages
    content = message["content"]
    if isinstance(content, str):
        content = f"{account}\n\n{content}"
    else:
        content = [*content[:-1], chat.text_part(f"{account}\n\n{content[-1]['text']}")]
    return replace(request, messages=[*before, {**message, "content": content}])


def _possibly_earlier(condition: Condition, part: str) -> list[Part]:
    parts = parts_of(condition.study) if condition.part else []
    return [each for each in parts if each.name != part and not always_before(parts, part, each.name)]


def sample(condition: Condition, part: str) -> str:
    """Make up the account before a part, without answers to questions. `condition` is one of `Condition.games`."""
    games, memories = {game.part: game for game in condition.games} if condition.part else {}, []
    for each in _possibly_earlier(condition, part):
        if not each.is_game:
            memories.append(Memory(each.kind, page_text(each)))
        elif each.name == condition.part:
            memories.append(Memory(Kind.GAME, ""))
        else:
            game = games[each.name]
            memories.append(Memory(Kind.GAME, _game_in_words(longest_prompt(game.game, game.settings), [])))
    return _joined(memories, remembers=condition.settings.remember_parts)


def most_growth(condition: Condition) -> int:
    """Return how many bytes a real account can have beyond its `sample`."""
    others = len(parts_of(condition.study)) - 1 if condition.part else 0
    return min(others * PART_BYTES, ACCOUNT_BYTES) if condition.settings.remember_parts else 0
