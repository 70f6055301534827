"""The command line behind `python run.py`, `manage.py` and the installed `commonground`."""

import os
import sys
from pathlib import Path

import django
from django.core.management import call_command, execute_from_command_line, get_commands
from filelock import FileLock

from commonground.failures import explain

# Every other command of ours migrates the database before it runs.
NEVER_MIGRATE = {"analyse", "backup", "benchmark", "clock", "restore", "serve", "test"}
ACCOUNT_COMMANDS = {"changepassword", "createsuperuser"}
HELP = {"-h", "--help"}
INTERRUPTED = 130


def migrate() -> None:
    from django.conf import settings

    with FileLock(settings.HOME / "migrate.lock"):
        call_command("migrate", interactive=False, verbosity=0)


def _migrates_first(command: str) -> bool:
    ours = get_commands().get(command) == "commonground"
    return command in ACCOUNT_COMMANDS or (ours and command not in NEVER_MIGRATE)


def _run(arguments: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "commonground.settings"
    if home := os.environ.get("COMMONGROUND_HOME"):
        # The processes that a command starts work in another folder.
        os.environ["COMMONGROUND_HOME"] = str(Path(home).expanduser().resolve())
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in {*HELP, "--version"}):
        arguments = ["serve", *arguments]
    if arguments == ["--version"]:
        from studies.version import VERSION

        print(VERSION)
        return
    django.setup()
    if _migrates_first(arguments[0]) and HELP.isdisjoint(arguments):
        migrate()
    execute_from_command_line(["commonground", *arguments])


def main() -> None:
    try:
        _run(sys.argv[1:])
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        # The reader of our output, such as `head`, has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except Exception as error:
        message = explain(error)
        if message is None or "--traceback" in sys.argv:
            raise
        sys.exit(f"Error: {message}")
