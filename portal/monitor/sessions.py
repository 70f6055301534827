"""Sessions, their seats and their turns. All are read-only: play changes them, and nothing else."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from analysis.curves import curve_note, curve_points, session_curve_svg
from language.errors import InputError
from portal.admin.hub import admin_url, session_page
from portal.admin.long_lists import LongListAdmin
from portal.admin.merging import MergingForm
from portal.admin.own_pages import SignedIn, attachment, explained, page, route
from portal.admin.scoping import ScopedAdmin, scoped_or_404
from portal.design.conditions import settings_table
from portal.monitor import live, reading, replays
from portal.monitor.parts import stops_of
from portal.monitor.standing import standing_plot
from sessions import transcript
from sessions.conversation_rows import has_conversation
from sessions.engine import controls
from sessions.engine.embedders import unread_warning
from sessions.game import game_of
from sessions.models import Seat, Session, Turn
from sessions.seating import lobby
from studies import audit
from studies.access import Right, studies_for
from studies.models import Condition, Study

# In a conversation a seat's own turn is answered by its decision. An agent can fail each time that it is asked.
COUNTS = {
    "answered": Count("id", filter=Q(status="answered", repeat=0)),
    "missed": Count("id", filter=Q(status="missed", repeat=0)),
    "failed": Count("id", filter=Q(status="failed")),
    "messages": Count("message"),
    "passes": Count("id", filter=Q(status="passed", repeat__gt=0)),
}


class OpenForm(MergingForm, forms.Form):
    condition = forms.ModelChoiceField(
        Condition.objects.none(),
        required=False,
        empty_label="The next one in the study's random schedule",
        help_text="Keep to the schedule for real data, so that turnout never chooses the condition.",
    )


def _curve(session: Session) -> dict[str, Any]:
    try:
        points = curve_points(session)
        return {"curve": session_curve_svg(session, points), "points": points, "curve_note": curve_note(session)}
    except InputError as error:
        return {"curve_problem": str(error)}


@admin.register(Session)
class SessionAdmin(ScopedAdmin):
    view_right = Right.DATA
    list_display = ["__str__", "study", "condition", "game", "purpose", "status", "round", "started_at", "excluded"]
    list_filter = ["study", "status", "purpose", "is_rehearsal"]
    list_select_related = ["study", "condition"]
    search_fields = ["name", "condition__name"]
    ordering = ["-id"]
    fields = ["name"]

    def game(self, session: Session) -> str:
        return (session.part or session.design.get("game", "")).replace("_", " ").capitalize()

    @admin.display(description="Excluded")
    def excluded(self, session: Session) -> str:
        return session.exclusion_reason

    def has_add_permission(self, request: HttpRequest) -> bool:
        return studies_for(request.user, Right.RUN).exists()

    def get_urls(self) -> list[URLPattern]:
        csv = route("<int:pk>/turns.csv", self.transcript_view, "play_session_transcript")
        return [csv, reading.ROUTE, *live.ROUTES, *replays.ROUTES, *super().get_urls()]

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> Any:
        if "study" not in request.GET:
            studies = studies_for(request.user, Right.RUN).exclude(origin=Study.Origin.IMPORTED)
            return page(request, "admin/play/session/choose.html", "Open a session", None, studies=studies)
        study = scoped_or_404(request, Right.RUN, Study, pk=request.GET["study"])
        form = OpenForm(request.POST if request.method == "POST" else None)
        form.fields["condition"].queryset = study.conditions.all()  # type: ignore[attr-defined]
        if form.is_valid():
            with explained(request):
                session = lobby.open_next(request.user, study, form.cleaned_data["condition"])
                return redirect(admin_url("play_session_monitor", session.id))
        return page(request, "admin/own_form.html", "Open a session", study, form=form, verb="Open the lobby")

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        session = context["original"]
        seats = session.seats.select_related("participant").order_by("position", "id")
        counts = {row["seat"]: row for row in session.turns.values("seat").annotate(**COUNTS)}
        game, no_turns = game_of(session), dict.fromkeys(COUNTS, 0)
        own, has_points = game.values_of("seat"), "total" in game.columns and session.purpose != "imported"
        return page(
            request,
            "admin/play/session/overview.html",
            str(session),
            session.study,
            unread=unread_warning(session),
            reading=reading.reading(session, {}),
            talks=has_conversation(game),
            session=session,
            stops=stops_of(session),
            seats=[
                (
                    seat,
                    counts.get(seat.id, no_turns),
                    [*(value.read(seat) for value in own), *[f"{seat.total:.2f}"] * has_points],
                )
                for seat in (seats[: reading.LISTED_SEATS] if session.is_large else seats)
            ],
            all_seats=seats.count() if session.is_large else 0,
            seat_columns=[*(value.name.replace("_", " ") for value in own), *["points"] * has_points],
            game=game,
            standing=standing_plot(session),
            settings=settings_table(session.design["game"], session.design["settings"]),
            **_curve(session),
            **session_page.shown(request, session, session.study),
        )

    def transcript_view(self, request: SignedIn, pk: int) -> HttpResponse:
        session = scoped_or_404(request, Right.DATA, Session, pk=pk)
        response = attachment(f"{'_'.join(str(session).split())}.csv", "text/csv")
        transcript.write_csv(list(session.games), response)  # type: ignore[arg-type]
        audit.record(request.user, audit.EXPORTED, session.study, what="transcript", session=session.name)
        return response


@admin.register(Seat)
class SeatAdmin(ScopedAdmin):
    view_right = Right.DATA
    list_display = ["name", "session", "kind", "participant", "model", "role", "total", "departure", "exclusion_reason"]
    list_filter = ["session__study", "kind", "departure"]
    list_select_related = ["session", "participant"]
    search_fields = ["name", "session__name", "participant__pseudonym"]
    exclude = ["endpoint"]  # Django would link it to a page that only superusers can open.
    readonly_fields = ["server"]

    @admin.display(description="Endpoint")
    def server(self, seat: Seat) -> str | None:
        return seat.endpoint.name if seat.endpoint else None


@admin.register(Turn)
class TurnAdmin(LongListAdmin):
    view_right = Right.DATA
    list_display = ["session", "round", "seat", "kind", "status", "text", "partner", "declared", "pay"]
    list_filter = ["session__study", "status", "seat__kind", "is_hidden", "round"]
    list_select_related = ["session", "seat", "partner"]
    list_display_links = ["round"]
    search_fields = ["text", "seat__name"]
    ordering = ["session_id", "round", "seat_id", "step", "repeat"]
    exclude = ["draft", "held_until"]
    actions = ["hide", "unhide"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Turn]:
        """A text that was never released is shown nowhere."""
        return super().get_queryset(request).filter(Q(repeat=0) | Q(message__isnull=False))

    def kind(self, turn: Turn) -> str:
        return turn.seat.kind

    @admin.display(description="Values")
    def declared(self, turn: Turn) -> str:
        cells = {value.name.replace("_", " "): value.read(turn) for value in game_of(turn.session).values_of("turn")}
        shown = {name: f"{cell:.3f}" if isinstance(cell, float) else cell for name, cell in cells.items()}
        return ", ".join(f"{name} {cell}" for name, cell in shown.items() if cell is not None)

    @admin.display(ordering="payoff")
    def pay(self, turn: Turn) -> str | None:
        return None if turn.payoff is None else f"{turn.payoff:+.2f}"

    def has_run_permission(self, request: HttpRequest) -> bool:
        return studies_for(request.user, Right.RUN).exists()

    @admin.action(description="Hide the selected texts from the other players", permissions=["run"])
    def hide(self, request: Any, turns: Any) -> None:
        for turn in turns.exclude(text=""):
            controls.hide_text(request.user, turn)
        messages.success(request, "The texts are hidden. They stay in the data, marked.")

    @admin.action(description="Show the selected texts to the other players again", permissions=["run"])
    def unhide(self, request: Any, turns: Any) -> None:
        for turn in turns.filter(is_hidden=True):
            controls.hide_text(request.user, turn, is_hidden=False)
        messages.success(request, "The texts are shown again.")


def _monitor_url(session: Session) -> str | None:
    return None if session.purpose == Session.Purpose.IMPORTED else admin_url("play_session_monitor", session.id)


session_page.link("Run", "Live monitor", Right.RUN, _monitor_url, "The lobby, the seats, the clock and the controls.")
session_page.link(
    "Govern",
    "Exclusion",
    Right.RUN,
    lambda session: admin_url("exclude_session", session.id),
    "Keep the session out of the results, with a reason. Nothing is deleted.",
)
session_page.link(
    "Results",
    "Read the session",
    Right.DATA,
    lambda session: admin_url("play_session_reading", session.id),
    "What was said and done, with events and private answers in place.",
)
session_page.link(
    "Results",
    "Search the turns",
    Right.DATA,
    lambda session: admin_url("play_turn_changelist", session=session.id),
    "Every text, by round and seat.",
)
session_page.link(
    "Results",
    "Download the transcript (CSV)",
    Right.DATA,
    lambda session: admin_url("play_session_transcript", session.id),
    "One row for each settled turn or message, with the texts exactly as written.",
)
