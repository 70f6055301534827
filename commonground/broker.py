"""The laptop's Celery broker: kombu's filesystem transport, made safe against a writer that is slow or killed."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    supports_fanout = False  # No task needs it, and its table is a file that a kill can leave empty.

    def _put(self, queue: str, payload: Any, **kwargs: Any) -> None:  # type: ignore[override]
        """kombu writes in place, so a worker can take a file that is still empty, and stop."""
        partial = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}.partial")
        try:
            partial.write_text(dumps(payload))
            partial.rename(partial.with_suffix(f".{queue}.msg"))
        finally:
            partial.unlink(missing_ok=True)


class Transport(filesystem.Transport):
    Channel = Channel
