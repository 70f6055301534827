"""The section that closes every report: the data."""

from analysis.report.attrition import attrition_exhibits
from analysis.report.parts import Exhibit, Findings, ReportSection, Row, count
from analysis.report.planned import weights
from analysis.report.replies import reply_exhibits
from analysis.results import SessionResult, fixed_groups, games_of


def _part(found: Findings, played: SessionResult) -> Row:
    return {"Part": played["title"]} if "parts" in found.result else {}


def data(found: Findings) -> ReportSection:
    played = [own for one in found.sessions for own in games_of(one).values()]
    has_groups = any(map(fixed_groups, played))
    rows = [
        {
            "Session": session["name"] + (" (rehearsal)" if session["rehearsal"] else ""),
            "Condition": session["condition"],
            **_part(found, session),
            **({"Groups": len(fixed_groups(session)) or 1} if has_groups else {}),
            "Rounds": len(session["rounds"]),
            "Seats": session["seats"]["total"],
            "Humans": session["seats"]["human"],
            "Agents": session["seats"]["agent"],
            **{key.capitalize(): session["turns"][key] for key in ("answered", "missed", "failed", "erased")},
            **{f"Texts {key}": session["texts"][key] for key in ("used", "missing") if session["texts"]["used"]},
        }
        for session in played
    ]
    reading = "Turns are counted by what came of them. A missing or erased answer drops out of every mean."
    exhibits = [Exhibit("sessions", "The sessions analysed", reading, count(len(found.sessions), "session"), rows)]
    if phases := [
        {"Session": session["name"], **_part(found, session), "Phase": phase["phase"], "From round": phase["round"]}
        | {key.capitalize(): phase[key] for key in ("seats", "entered", "left")}
        for session in played
        if len(session["phase_starts"]) > 1
        for phase in session["phase_starts"]
    ]:
        reading = "A phase starts when seats enter or leave, or a setting changes."
        exhibits.append(Exhibit("phases", "Phases", reading, count(len(phases), "phase"), phases))
    if left_out := [
        {key.capitalize(): each.get(key, "all") for key in ("session", "condition", "player", "reason")}
        for each in found.result["findings"]["left_out"]
    ]:
        reading = "These were removed before anything was measured."
        exhibits.append(Exhibit("left-out", "Left out", reading, count(len(left_out), "exclusion"), left_out))
    return ReportSection(
        "data", "Data", [*exhibits, *attrition_exhibits(found), *weights(found), *reply_exhibits(found)]
    )
