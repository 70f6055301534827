from studies.models.audit import AuditEntry, AuditHead
from studies.models.consent import Consent, ConsentVersion
from studies.models.endpoint import Endpoint
from studies.models.figure import Figure, FigureChoice, FigureImport, QueuedPicture, Verdict
from studies.models.operations import GameDeclaration, JobFailure, JournalEntry
from studies.models.part import Part
from studies.models.participant import LinkParameter, Participant, RecruitmentId
from studies.models.protocol import Amendment, FrozenDesign, Protocol, Withdrawal
from studies.models.recruitment import Recruitment, TimeSlot, Wording
from studies.models.study import Condition, Study
from studies.models.support import ActivityFlag, SupportMessage
from studies.models.team import Membership, User
from studies.models.wave import WaveVisit

__all__ = [
    "ActivityFlag",
    "Amendment",
    "AuditEntry",
    "AuditHead",
    "Condition",
    "Consent",
    "ConsentVersion",
    "Endpoint",
    "Figure",
    "FigureChoice",
    "FigureImport",
    "FrozenDesign",
    "GameDeclaration",
    "JobFailure",
    "JournalEntry",
    "LinkParameter",
    "Membership",
    "Part",
    "Participant",
    "Protocol",
    "QueuedPicture",
    "Recruitment",
    "RecruitmentId",
    "Study",
    "SupportMessage",
    "TimeSlot",
    "User",
    "Verdict",
    "WaveVisit",
    "Withdrawal",
    "Wording",
]
