"""The columns that follow from the values that games declare."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from django.db.models import BooleanField, Case, FloatField, Q, TextField, When
from django.db.models.expressions import Combinable
from django.db.models.fields.json import KT, KeyTextTransform, KeyTransform
from django.db.models.functions import Cast, Coalesce

from governance.package.columns import Column, Type
from sessions import conversation_rows
from sessions.game import GAMES, games_named
from sessions.values import Value
from studies.models import Study
from studies.parts import games_of

TYPES = {bool: Type.BOOLEAN, int: Type.INTEGER, float: Type.NUMBER, str: Type.STRING}
FIELDS = {float: FloatField, str: TextField}


def games_in(study: Study) -> Collection[str]:
    """The games that the study has played, or else those that it is going to play."""
    played = {*study.sessions.values_list(Cast(KT("design__game"), TextField()), flat=True).order_by().distinct()}
    return played or games_of(study) or GAMES.keys()


def has_steps(study: Study) -> bool:
    return any(game.has_steps for game in games_named(games_in(study)))


def has_conversation(study: Study) -> bool:
    return any(map(conversation_rows.has_conversation, games_named(games_in(study))))


def value_columns(games: Collection[str], shared: Iterable[Column] = (), **paths: str) -> list[Column]:
    """The `shared` columns, and the games' values of each holder in `paths`, which gives the lookup to its row.

    If a game has two values of one name, the first holder's is taken.
    """
    found = {column.name: column for column in shared}
    for game in games_named(games):
        own = {v.name: _column(v, paths[v.of]) for holder in reversed(paths) for v in game.values_of(holder)}
        for name, column in own.items():
            found[name] = _merged(found.get(name, column), column)
    return list(found.values())


def with_fractions(columns: Iterable[Column], study: Study) -> list[Column]:
    """Values that were rescaled at their import lie between the steps of their scale."""
    imported = study.sessions.filter(design__has_key="rescaled").values_list("design__rescaled", flat=True)
    rescaled = {name for names in imported for name in names} if study.origin == Study.Origin.IMPORTED else ()
    return [
        replace(column, type=Type.NUMBER, categories={}, scale=f"{min(column.categories)} to {max(column.categories)}")
        if column.name in rescaled and column.categories
        else column
        for column in columns
    ]


def _column(value: Value, path: str) -> Column:
    source = None if value.of == "setting" else _source(value, path)
    return Column(value.name, value.label, source, TYPES[value.type], value.categories, value.scale, value.is_free_text)


def _source(value: Value, path: str) -> Combinable:
    lookup = path + value.path
    if value.type is int:  # Not cast, because a value that was rescaled at its import can be a fraction.
        return KeyTransform(value.name, f"{path}values")
    if value.type is bool:
        return Case(*(When(Q(**{lookup: each}), then=each) for each in (True, False)), output_field=BooleanField())
    cell = Cast(KeyTextTransform(value.name, f"{path}values"), FIELDS[value.type]())
    return Case(When(Q(**{lookup: None}), then=None), default=cell)  # SQLite would read JSON's null as a text


def _merged(first: Column, second: Column) -> Column:
    """Two games' values of one name share a column, which claims only what holds for both."""
    if first == second:
        return first
    label = " Or: ".join(dict.fromkeys((first.label, second.label)))
    shared = replace(first, label=label, categories={}, scale="", free_text=first.free_text or second.free_text)
    if first.type is second.type and first.source == second.source:
        return shared
    sources = [KT(f"values__{first.name}"), *filter(None, (first.source, second.source))]
    texts = [Cast(source, TextField()) for source in sources]
    return replace(shared, source=Coalesce(*texts) if texts[1:] else texts[0], type=Type.STRING)
