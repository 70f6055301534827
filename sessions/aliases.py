"""The neutral names under which players talk."""

from django.utils.translation import gettext_noop

from sessions.models import Seat, Session
from studies.translation import translated

ALIASES = (
    *(gettext_noop("Badger"), gettext_noop("Beaver"), gettext_noop("Crane"), gettext_noop("Deer")),
    *(gettext_noop("Dolphin"), gettext_noop("Falcon"), gettext_noop("Hedgehog"), gettext_noop("Koala")),
    *(gettext_noop("Lynx"), gettext_noop("Otter"), gettext_noop("Panda"), gettext_noop("Penguin")),
    *(gettext_noop("Seal"), gettext_noop("Squirrel"), gettext_noop("Swan"), gettext_noop("Zebra")),
)


def neutral_alias(session: Session, seat: Seat) -> str:
    """Return the alias of the seat's place, which a replacement keeps. Past the list's end, names get a number."""
    if given := session.design.get("aliases", {}).get(seat.name):  # those of a transcript that is replayed
        return str(given)
    lap, index = divmod(seat.position - 1, len(ALIASES))
    name = translated(session.random("aliases", lap).sample(ALIASES, len(ALIASES))[index], session.settings.language)
    return f"{name} {lap + 1}" if lap else name
