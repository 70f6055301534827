from sessions.models.calls import ModelCall, Sweep
from sessions.models.lobby import Draw, ScheduleEntry
from sessions.models.payments import Payment, PaymentBatch
from sessions.models.play import Pulse, Round, Seat, Session, Turn

__all__ = [
    "Draw",
    "ModelCall",
    "Payment",
    "PaymentBatch",
    "Pulse",
    "Round",
    "ScheduleEntry",
    "Seat",
    "Session",
    "Sweep",
    "Turn",
]
