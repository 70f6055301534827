"""News from the studies layer."""

from django.dispatch import Signal

# The responses, exclusions or erasures of `study` changed, so stored results may be stale.
data_changed = Signal()

# The design of `study` was changed or frozen. Sent inside that transaction, with `is_first_consent` at the freeze.
design_saved = Signal()

# `study` was created, by `actor`. Sent inside the creating transaction.
study_created = Signal()

# `actor` renamed `endpoint` from `old_name`. Sent inside the renaming transaction.
endpoint_renamed = Signal()

# `endpoint` is about to be deleted. A receiver refuses by raising an InputError.
endpoint_deleting = Signal()

# The parts of the first visit of `study`, or their order, are about to change. A receiver refuses with an InputError.
visit_changing = Signal()

# A part of `study` went from `old_name` to `name`. The old name is empty when a study's only game becomes a part.
part_renamed = Signal()

# `part` is about to be deleted. A receiver refuses by raising an InputError.
part_removing = Signal()
