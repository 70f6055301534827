"""News from the studies layer. Each signal is sent with `study`."""

from django.dispatch import Signal

# Responses, exclusions or erasures changed, so stored results may be stale.
data_changed = Signal()

# A study was created, by `actor`. Sent inside the creating transaction.
study_created = Signal()
