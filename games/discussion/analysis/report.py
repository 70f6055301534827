"""The discussion's sections of the report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from analysis.figures.dots import dots
from analysis.report.parts import KINDS, SESSIONS_IN_PANELS, Exhibit, ReportSection, Row, count, number, slug
from analysis.report.standard import outcome_by_condition
from analysis.results import dig
from games.discussion.analysis import figures
from games.discussion.analysis.results import DiscussionSession, Found, Speaker

INEQUALITY = "Inequality is 0 if all members say as much, and 1 if one says everything."


def participation(found: Found) -> ReportSection:
    exhibits = [_timeline(found), _shares(found)]
    if len(found.sessions) > 1:
        inequality = outcome_by_condition(found, "discussion.inequality", "Inequality of words")
        exhibits.append(replace(inequality, reading=f"{INEQUALITY} {inequality.reading}"))
        exhibits.append(outcome_by_condition(found, "discussion.words", "Members' words"))
    if any(one["discussion"]["by_kind"]["agent"]["members"] for one in found.sessions):
        exhibits += _agent_share(found)
    return ReportSection("participation", "Who spoke", exhibits)


def flow(found: Found) -> ReportSection:
    gaps = {
        f"by_kind.{kind}.median_gap": title for kind, title in KINDS.items() if _has(found, f"by_kind.{kind}.words")
    }
    halves = {"similarity.first_half": "First half", "similarity.second_half": "Second half"}
    exhibits = [
        _side_by_side(
            found,
            "Gap before a message",
            "Each value is a session's median of the time since the message before, whoever wrote that one.",
            "Median gap (seconds)",
            gaps or {"median_gap": "Members"},
        ),
        _follows(found),
        _side_by_side(
            found,
            "How the members' texts draw together",
            "Each value is the mean cosine between the messages of different members, in one half of a discussion. "
            "Greetings and farewells are alike too, so a rise need not mean agreement.",
            "Similarity between members",
            halves,
        ),
    ]
    return ReportSection("flow", "How the talk went", exhibits)


def each_session(found: Found) -> ReportSection:
    titles = {
        **{key: key.capitalize() for key in ("members", "messages", "words", "inequality")},
        **{"agent_share": "Agents' share", "agent_share_excess": "Beyond chance", "median_gap": "Median gap (s)"},
        "similarity.change": "Rise in similarity",
    }
    shown = {f"discussion.{path}": title for path, title in titles.items() if _has(found, path)}
    rows = [
        {"Session": one["name"], "Condition": one["condition"]} | {title: dig(one, at) for at, title in shown.items()}
        for one in found.sessions
    ]
    reading, reasons = "A mediator's messages are in none of the totals.", found.session_reasons(*shown)
    table = Exhibit("discussions", "Each discussion", reading, found.players(), rows, None, reasons)
    return ReportSection("discussions", "Each discussion", [table])


def _has(found: Found, path: str) -> bool:
    return any(dig(one["discussion"], path) is not None for one in found.sessions)


def _kind(speaker: Speaker) -> str:
    titles = {str(kind): title for kind, title in KINDS.items()}
    return "Mediator" if speaker["is_mediator"] else titles.get(speaker["kind"], "Members")


def _drawn(found: Found) -> tuple[list[str], str]:
    """Return the sessions that are drawn one by one, the first of each condition, and a sentence if not all are."""
    seen, places = Counter[str](), {}
    for one in found.sessions:
        places[one["name"]] = seen[one["condition"]]
        seen[one["condition"]] += 1
    names = sorted(places, key=places.__getitem__)[:SESSIONS_IN_PANELS]
    cut = f" The first {len(names)} of {count(len(places), found.unit)} are drawn; the CSV has them all."
    return names, cut * (len(names) < len(places))


def _place(found: Found, one: DiscussionSession) -> Row:
    return found.place(one) | {"row": found.name(one)}


def _timeline(found: Found) -> Exhibit:
    is_timed = all(None not in one["discussion"]["timeline"]["seconds"] for one in found.sessions)
    rows = [_place(found, one) | row for one in found.sessions for row in _messages(one, is_timed)]
    sessions, cut = _drawn(found)
    axis = "Minutes" if is_timed else "Messages, in order"
    reading = "Each dot is a message, and grows with its words. A seat with an empty line wrote nothing."
    if any(len(one["rounds"]) > 1 for one in found.sessions):
        reading += " A dotted upright marks a round's first message."
    n = f"{found.players()}, {count(sum(row['place'] is not None for row in rows), 'message')}"
    draw = partial(figures.timeline, sessions=sessions, axis=axis)
    reasons = [] if any(row["place"] is not None for row in rows) else ["Nobody wrote anything."]
    return Exhibit("who-spoke-when", "Who spoke when", reading + cut, n, rows, draw, reasons, needs="place")


def _messages(one: DiscussionSession, is_timed: bool) -> Iterator[Row]:
    """Yield each seat's messages, or one blank row. On the axis of minutes, a round starts where the last one ended."""
    line, by_player = one["discussion"]["timeline"], defaultdict(list)
    starts, end = dict[int, float](), 0.0
    messages = zip(line["player"], line["round"], line["seconds"], line["words"], strict=True)
    for place, (player, during, seconds, words) in enumerate(messages, 1):
        minutes = starts.setdefault(during, end) + (seconds or 0) / 60
        end = max(end, minutes)
        at = minutes if is_timed else place
        by_player[player].append({"round": during, "seconds": seconds, "place": at, "words": words})
    for speaker in sorted(one["discussion"]["speakers"], key=lambda speaker: speaker["is_mediator"]):
        for message in by_player[speaker["player"]] or [{"place": None, "words": None}]:
            yield {"player": speaker["player"], "kind": _kind(speaker), **message}


def _shares(found: Found) -> Exhibit:
    rows = []
    for one in found.sessions:
        total = one["discussion"]["words"]
        rows += [
            _place(found, one)
            | {"player": each["player"], "kind": _kind(each), "messages": each["messages"], "words": each["words"]}
            | {"value": (each["words"] or 0) / total if total else None}
            for each in one["discussion"]["speakers"]
            if not each["is_mediator"]
        ]
    sessions, cut = _drawn(found)
    reading = f"Each bar is a discussion, divided among its members from the one who wrote most.{cut}"
    if len(found.sessions) == 1 and (value := found.sessions[0]["discussion"]["inequality"]) is not None:
        reading += f" {INEQUALITY} Here it is {number(value)}."
    draw, reasons = partial(figures.shares, sessions=sessions), found.session_reasons("discussion.inequality")
    return Exhibit("shares-of-words", "How evenly the members spoke", reading, found.players(), rows, draw, reasons)


def _agent_share(found: Found) -> list[Exhibit]:
    reading = "If agents wrote as much as people, their share of the words would be their share of the members."
    series = {"agent_share": "Of the words", "agent_share_of_members": "Of the members (chance)"}
    exhibits = [_side_by_side(found, "The agents' share against chance", reading, "Agents' share", series, 1)]
    if len(found.sessions) > len(found.conditions):
        excess = outcome_by_condition(found, "discussion.agent_share_excess", "Agents' share beyond chance")
        draw = partial(dots, row="condition", axis="Share of the words minus share of the members", reference=0)
        exhibits.append(replace(excess, draw=draw))
    return exhibits


def _side_by_side(
    found: Found, title: str, reading: str, axis: str, series: Mapping[str, str], end: float | None = None
) -> Exhibit:
    rows = [
        found.place(one) | {"series": name, "value": dig(one["discussion"], path)}
        for one in found.sessions
        for path, name in series.items()
    ]
    reading += " The large dot is the mean of a condition's sessions." * found.pooled
    draw = partial(figures.from_zero, axis=axis, end=end)
    reasons = found.session_reasons(*(f"discussion.{path}" for path in series))
    return Exhibit(slug(axis), title, reading, found.players(), rows, draw, reasons)


def _follows(found: Found) -> Exhibit:
    """One session is shown by player, and several by kind."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    is_alone, same = len(found.sessions) == 1, "the same player"
    for one in found.sessions:
        names = {each["player"]: each["player"] if is_alone else _kind(each) for each in one["discussion"]["speakers"]}
        for pair in one["discussion"]["follows"]:
            then = same if pair["first"] == pair["next"] and not is_alone else names[pair["next"]]
            counts[one["condition"], names[pair["first"]]][then] += pair["count"]
    followers = sorted({name for own in counts.values() for name in own}, key=lambda name: (name == same, name))
    rows = [
        {"Condition": condition, "After": first} | {f"Next: {name}": own[name] for name in followers}
        for (condition, first), own in sorted(counts.items(), key=lambda item: found.conditions.index(item[0][0]))
    ]
    reading = "Each row counts the messages that came directly after one of this author's, by who wrote them."
    reading += " A player who writes twice in a row is counted in the last column alone." * (same in followers)
    n = count(sum(own.total() for own in counts.values()), "message")
    reasons = [] if rows else ["No message follows another."]
    return Exhibit("who-follows-whom", "Who follows whom", reading, n, rows, None, reasons)
