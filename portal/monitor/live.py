"""The live monitor's page, and its controls."""

from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render

from language.errors import InputError
from portal.admin.own_pages import SignedIn, page, route
from portal.admin.scoping import scoped_or_404
from portal.monitor.board import snapshot
from sessions.engine import controls
from sessions.models import Seat, Session, Turn
from sessions.seating import lobby
from studies.access import Right
from studies.participants import support


def monitor_view(request: SignedIn, pk: int) -> HttpResponse:
    session = scoped_or_404(request, Right.RUN, Session, pk=pk).current
    shown = snapshot(session, request.GET.get("batch", ""))
    return page(request, "admin/play/monitor.html", f"Monitor: {session}", session.study, **shown)


def board_view(request: SignedIn, pk: int) -> HttpResponse:
    """The part of the page that changes."""
    session = scoped_or_404(request, Right.RUN, Session, pk=pk).current
    return render(request, "admin/play/monitor_board.html", snapshot(session, request.GET.get("batch", "")))


def control_view(request: SignedIn, pk: int) -> HttpResponse:
    session = scoped_or_404(request, Right.RUN, Session, pk=pk).current
    try:
        return JsonResponse({"message": _control(request, session)})
    except InputError as error:
        return JsonResponse({"message": str(error)}, status=400)


def _control(request: SignedIn, session: Session) -> str:
    actor, text = request.user, request.POST.get("text", "")
    turns = Turn.objects.filter(session__in=session.games)  # The next game may have begun since the page was drawn.

    def chosen(rows: Any) -> Any:
        return scoped_or_404(request, Right.RUN, rows.all(), pk=request.POST.get("id"))

    match request.POST.get("do"):
        case "start":
            if session.purpose != Session.Purpose.LIVE:
                raise InputError("Only a live session is started from its lobby.")
            lobby.start_now(actor, session)
            return "The session is starting."
        case "pause":
            controls.pause(actor, session)
            return "The session is paused."
        case "resume":
            controls.resume(actor, session)
            return "The session goes on."
        case "extend":
            controls.extend(actor, session, int(text) if text.isdecimal() and len(text) < 10 else 0)
            return f"The open turns have {text} seconds more."
        case "remove":
            controls.remove_player(actor, seat := chosen(Seat.objects.filter(session__in=session.games)))
            return f"{seat.name} was removed."
        case "hide":
            controls.hide_text(actor, chosen(turns))
            return "The text is hidden from the other players."
        case "unhide":
            controls.hide_text(actor, chosen(turns), is_hidden=False)
            return "The text is shown again."
        case "announce":
            if (group := request.POST.get("group", "")) and not (group.isdecimal() and 0 < int(group[:10]) < 10**9):
                raise InputError("That group is not known. Reload the page.")
            controls.announce(actor, session, int(group) if group else None, text)
            return f"Group {group} has your message." if group else "Every group that is talking has your message."
        case "broadcast":
            controls.broadcast(actor, session, text)
            return "The message is shown to everyone." if text.strip() else "The message was taken down."
        case "abort":
            controls.abort(actor, session, text)
            return "The session has ended."
        case "reply":
            support.reply(actor, chosen(session.study.participants), text)
            return "Your reply was sent."
    raise InputError("That button is not known. Reload the page.")


ROUTES = [
    route("<int:pk>/monitor/", monitor_view, "play_session_monitor"),
    route("<int:pk>/monitor/board/", board_view, "play_session_board"),
    route("<int:pk>/monitor/control/", control_view, "play_session_control", "POST"),
]
