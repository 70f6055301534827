"""Writing the audit log."""

from studies.models import AuditEntry, Study, User


def record(actor: User | None, action: str, study: Study | None, **details: object) -> None:
    """Log an action, inside the transaction that makes the change. Details hold no participant's text or identifier."""
    AuditEntry.objects.create(study=study, actor=actor.username if actor else "", action=action, details=details)
