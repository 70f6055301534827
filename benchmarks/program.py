"""`python -m benchmarks.program FOLDER PROGRAM [ARGUMENT ...]` lets the supervisor run a server that is not Python."""

import os
import signal
import subprocess
import sys


def unprivileged() -> str | None:
    """The user to run a server as, if not the present one: PostgreSQL refuses to run as root."""
    return "nobody" if os.geteuid() == 0 else None


if __name__ == "__main__":
    server = subprocess.Popen(sys.argv[2:], cwd=sys.argv[1], user=unprivileged())
    # After SIGTERM, PostgreSQL would wait for its clients to leave.
    signal.signal(signal.SIGTERM, lambda *_: server.send_signal(signal.SIGINT))
    sys.exit(server.wait())
