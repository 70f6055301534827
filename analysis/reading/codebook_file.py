"""The codes of a file, which may be a whole study file or hold only `[[codes]]`."""

from collections.abc import Sequence
from pathlib import Path

from analysis.coding.codebook import Code, read_codes
from language.errors import InputError
from language.toml_text import read_toml


def read_codebook(path: Path, planned: Sequence[Code] = ()) -> list[Code]:
    """Return a study's `planned` codes and then the file's others. The file may not reword one that was planned."""
    try:
        section = read_toml(path.read_bytes(), path.name).get("codes")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not section:
        raise InputError(f"{path.name} has no [[codes]]. Give each a key, a question, and options or a scale.")
    try:
        codes = read_codes(section)
    except InputError as error:
        raise InputError(f"{path.name}, {error}") from None
    known = {code.key.casefold(): code for code in planned}
    for code in codes:
        if known.setdefault(code.key.casefold(), code) != code:
            raise InputError(f"The code {code.key!r} of {path.name} differs from the study's own. Give it another key.")
    return list(known.values())
