from sessions.models.calls import ModelCall, Sweep
from sessions.models.play import Pulse, Round, Seat, Session, Turn

__all__ = ["ModelCall", "Pulse", "Round", "Seat", "Session", "Sweep", "Turn"]
