from sessions.models.calls import ModelCall, Sweep
from sessions.models.lobby import Draw, ScheduleEntry
from sessions.models.play import Pulse, Round, Seat, Session, Turn

__all__ = ["Draw", "ModelCall", "Pulse", "Round", "ScheduleEntry", "Seat", "Session", "Sweep", "Turn"]
