from sessions.models.announcement import Announcement
from sessions.models.load import AnswerWatermark, Heartbeat, RejectedJoins
from sessions.models.lobby import Draw, ScheduleEntry
from sessions.models.play import Round, Seat, Session, Turn, Turns, View
from sessions.models.prediction import Prediction
from sessions.models.replay import Replay
from sessions.models.serving import AnsweringModel, FallbackTurn
from sessions.models.sweep import Sweep

__all__ = [
    "Announcement",
    "AnsweringModel",
    "Draw",
    "AnswerWatermark",
    "FallbackTurn",
    "Heartbeat",
    "Prediction",
    "RejectedJoins",
    "Replay",
    "Round",
    "ScheduleEntry",
    "Seat",
    "Session",
    "Sweep",
    "Turn",
    "Turns",
    "View",
]
