from studies.models.audit import AuditEntry, AuditHead
from studies.models.endpoint import Endpoint
from studies.models.figure import Figure, FigureChoice, Verdict
from studies.models.participant import Participant
from studies.models.protocol import Amendment, FrozenDesign, Protocol, Withdrawal
from studies.models.study import Condition, Study
from studies.models.team import Membership, User

__all__ = [
    "Amendment",
    "AuditEntry",
    "AuditHead",
    "FrozenDesign",
    "Protocol",
    "Withdrawal",
    "Condition",
    "Endpoint",
    "Figure",
    "FigureChoice",
    "Membership",
    "Participant",
    "Study",
    "User",
    "Verdict",
]
