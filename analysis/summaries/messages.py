"""One session's messages as arrays, for the analysis of a game with a conversation."""

from collections.abc import Hashable

import numpy as np

from analysis.measures.conversation import lacks_spaces, word_count
from analysis.measures.vectors import Floats, Indices
from analysis.reading.columns import LOST_PLAYERS, STEP_RANK
from analysis.summaries.session import SessionTurns, are_messages

REMOVED = "This needs a text that was erased or hidden."


class Messages:
    """Each array has an entry for each message, in order. `words` is NaN for a text that was erased or hidden."""

    def __init__(self, session: SessionTurns) -> None:
        self.session, self.rows = session, session.turns[are_messages(session.turns)]
        self.texts: list[str] = list(self.rows["text"])
        self.authors: Indices = np.array([session.row[player] for player in self.rows["player"]], dtype=int)
        self.seconds: Floats = np.array(self.column("seconds"), dtype=float)
        self.unit = "characters" if lacks_spaces(session.options.language, session.distinct) else "words"
        counts = [word_count(text, by_characters=self.unit == "characters") if text else None for text in self.texts]
        self.words: Floats = np.array(counts, dtype=float)
        self.lost_players = LOST_PLAYERS in session.turns and bool(session.turns[LOST_PLAYERS].any())

    def column(self, name: str) -> list[Hashable]:
        return list(self.rows[name]) if name in self.rows else [None] * len(self.rows)

    def previous(self) -> Indices:
        """Return the place of the message before each in its group's conversation, or -1.

        It is -1 too if an excluded player's message may have come between the two.
        """
        numbers = np.array(self.column("message"), dtype=int)
        skipped = (numbers - numbers.argsort().argsort()) * self.lost_players
        previous, latest = np.full(len(numbers), -1), dict[Hashable, int]()
        conversations = zip(*map(self.column, ("round", STEP_RANK, "group")), skipped, strict=True)
        for place, conversation in enumerate(conversations):
            previous[place], latest[conversation] = latest.get(conversation, -1), place
        return previous

    def embeddings(self) -> Floats:
        """Return a unit vector for each message, of NaN where the text was removed."""
        rows = {text: row for row, text in enumerate(self.session.distinct)}
        return self.session.vectors[np.array([rows.get(text, -1) for text in self.texts], dtype=int)]

    def notes(self) -> list[str]:
        notes = {
            "Characters are counted in place of words, since the language has no spaces.": self.unit == "characters",
            "Some texts were erased or hidden. They count as messages, and measures that need their words are "
            "undefined.": "" in self.texts,
            "Excluded players took part in the talk. Only the others' messages are measured.": self.lost_players,
        }
        return [note for note, applies in notes.items() if applies]
