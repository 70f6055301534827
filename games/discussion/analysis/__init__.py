"""The analysis of the discussion."""

from collections.abc import Iterator, Sequence
from typing import Literal

from analysis.game import Analysed, GameAnalysis
from analysis.report.parts import ReportSection
from analysis.report.terminal import measures_table
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Undefined
from games.discussion.analysis.results import Discussion, DiscussionSession, Found
from games.discussion.analysis.summary import MEDIATOR, MEMBER, discussion_summary, session_notes

Measures = dict[Literal["discussion"], Discussion[Undefined]]


class DiscussionAnalysis(GameAnalysis[Measures, DiscussionSession]):
    outcomes = {
        "discussion.messages": "Members' messages",
        "discussion.words": "Members' words",
        "discussion.inequality": "Inequality of words (0 to 1)",
        "discussion.agent_share_excess": "Agents' share of the words beyond chance",
        "discussion.by_kind.human.messages": "Humans' messages",
        "discussion.by_kind.agent.messages": "Agents' messages",
        "discussion.by_kind.human.words": "Humans' words",
        "discussion.by_kind.agent.words": "Agents' words",
        "discussion.by_kind.human.words_per_member": "Words per human",
        "discussion.by_kind.agent.words_per_member": "Words per agent",
        "discussion.by_kind.human.median_gap": "Humans' median gap (seconds)",
        "discussion.by_kind.agent.median_gap": "Agents' median gap (seconds)",
        "discussion.similarity.change": "Rise in similarity of texts (cosine)",
    }
    meanings = {
        "discussion.inequality": "0 if all members say as much, and 1 if one says everything.",
        "discussion.agent_share": "Their share of the words minus their share of the members, from -1 to 1.",
        "discussion.similarity": "How much more alike members' messages are in the second half than in the first.",
        "discussion.by_kind.human.median_gap": "The seconds from a message to their next one.",
        "discussion.by_kind.agent.median_gap": "The seconds from a message to their next one.",
        "discussion": "A count over all rounds, without mediators.",
    }
    # The share rises with the number of agents even if they talk as people do, so only its excess is evidence.
    descriptive = {"discussion.agent_share": "Agents' share of the words"}
    has_conversation = True
    roles = (MEMBER, MEDIATOR)
    recognised_by = frozenset({"message", "text"})

    def measure(self, session: SessionTurns) -> Measures:
        return {"discussion": discussion_summary(session)}

    def notes(self, session: SessionTurns, measured: Measures) -> Iterator[str]:
        return session_notes(session)

    def across(self, sessions: Sequence[DiscussionSession], analysed: Analysed) -> dict[str, list[str]]:
        is_mixed = len({one["discussion"]["unit"] for one in sessions}) > 1
        return {"notes": ["Some discussions count words and others characters, which cannot be compared."] * is_mixed}

    def sections(self, found: Found) -> list[ReportSection]:
        from games.discussion.analysis import report

        return [report.participation(found), report.flow(found), report.each_session(found)]

    def methods(self, found: Found) -> Iterator[str]:
        yield (
            "In the discussion, the members were all seats but a mediator, including those who wrote nothing. Words "
            "were split on white space; in a language without spaces, characters were counted. Inequality is the Gini "
            "coefficient of the n members' words, times n / (n − 1). The agents' share of the words was compared with "
            "their share of the members. Similarity is the mean cosine between the messages of different members, in "
            "the first and in the second half of the members' messages."
        )

    def printed(self, found: Found) -> list[str]:
        keys = ["members", "messages", "words", "inequality"]
        if any(one["discussion"]["by_kind"]["agent"]["members"] for one in found.sessions):
            keys += ["agent_share", "agent_share_excess"]
        return [measures_table(found, {f"discussion.{key}": key.replace("_", " ") for key in keys})]
