"""What an amendment changed, in the words of the pages on which it was changed."""

from collections.abc import Iterator

from studies.design.study_file import in_full
from studies.schema import SCHEMAS

NAMING_KEYS = ("name", "key", "stage", "title")  # The first of these that a row has tells it from the others.
SHOWN_KEYS = ("title", "text", "name", "question")
HEADINGS = {"defaults": "All conditions", "analysis": "Analysis plan", "counterbalance": "Counterbalanced parts"}
LONGEST = 2000
Place = tuple[str, ...]


def changes_between(before: str, after: str) -> list[tuple[str, str, str]]:
    """Return the place of each value in which two versions' files differ, with the old value and the new."""
    labels = {key: field.title for each in SCHEMAS.values() for key, field in each.model_fields.items() if field.title}
    old, new = ({key: rest for key, *rest in _values(in_full(each), (), (), labels)} for each in (before, after))
    found = []
    for key in old | new:
        was, now = (each[key][1] if key in each else "" for each in (old, new))
        if was != now:
            found.append((" › ".join((new.get(key) or old[key])[0]), str(was)[:LONGEST], str(now)[:LONGEST]))
    return found


def _values(value: object, key: Place, shown: Place, labels: dict[str, str]) -> Iterator[tuple[Place, Place, str]]:
    """Give every single value with its key, which is the same in all versions, and its place in words."""
    if isinstance(value, dict):
        for name, each in value.items():
            known = labels if key[:1] in (("defaults",), ("conditions",)) else HEADINGS
            label = known.get(name) or name.replace("_", " ").capitalize()
            yield from _values(each, (*key, name), (*shown, label), labels)
    elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        names = [_first(row, NAMING_KEYS, number) for number, row in enumerate(value, 1)]
        titles = [_first(row, SHOWN_KEYS, number)[:60] for number, row in enumerate(value, 1)]
        if len(set(names)) < len(names):
            names = [str(number) for number in range(len(names))]
        yield key, (*shown, "In this order"), ", ".join(titles)
        for name, title, row in zip(names, titles, value, strict=True):
            yield from _values(row, (*key, name), (*shown, title), labels)
    else:
        yield key, shown, _in_words(value)


def _first(row: dict[str, object], keys: Place, number: int) -> str:
    return str(next(filter(None, map(row.get, keys)), number))


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)
