"""Finding the columns that a user or a run names, and checking that they go together."""

from collections.abc import Iterable

from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.cells.numbers import Numbers
from zoo.data.ingest.table import Table
from zoo.data.options import DataOptions
from zoo.data.schema import Covariate, Role, Schema
from zoo.messages import InputError, unknown
from zoo.wording import spell

ROLES: tuple[Role, ...] = ("past", "future", "static")


def find(table: Table, name: str) -> str | None:
    """The column of this name, in any letter case and spacing."""
    if name in table.columns:
        return name
    matches = [column for column in table.columns if plain(column) == plain(name) != ""]
    return matches[0] if len(matches) == 1 else None


def resolve(table: Table, texts: Iterable[str], pending: tuple[str, ...] = ()) -> tuple[str, ...]:
    """A text is one column's name, or several with commas between. `pending` names may be absent."""
    names = []
    for text in texts:
        whole = "," not in text or text.casefold() in map(str.casefold, table.columns)
        for name in [text] if whole else filter(None, map(str.strip, text.split(","))):
            if (column := find(table, name)) is not None:
                names.append(column)
            elif name not in pending:
                raise InputError(f"In {table.name}: {unknown('column', name, table.columns)}")
    return tuple(dict.fromkeys(names))


def flag(option: str, names: Iterable[str]) -> str:
    return spell({option: list(names)})


def covariates(numbers: Numbers, options: DataOptions, ids: tuple[str, ...]) -> tuple[Covariate, ...]:
    chosen: dict[str, Covariate] = {}
    codes = {*ids, *resolve(numbers.table, options.categorical)}
    for role in ROLES:
        for name in resolve(numbers.table, getattr(options, role)):
            if name in chosen:
                raise InputError(
                    f"Column {name!r} is named in both --{chosen[name].role} and --{role}. Choose one."
                )
            values = numbers.table.native(name)
            if values is not None and values.dtype.kind == "M":
                raise InputError(
                    f"Column {name!r} holds times, which cannot be a covariate. Take it out of --{role}."
                )
            categorical = name in codes or numbers.table.is_category(name) or not numbers.fits(name)
            chosen[name] = Covariate(name=name, role=role, categorical=categorical)
    for name in codes - {*ids, *chosen}:
        raise InputError(
            f"Column {name!r} is in --categorical only. Name it in --past, --future or --static too."
        )
    return tuple(chosen.values())


def refuse_double_roles(schema: Schema) -> None:
    others = dict.fromkeys(schema.id, "id") | dict.fromkeys(schema.time, "time")
    for name in schema.targets:
        role = next((c.role for c in schema.covariates if c.name == name), others.get(name))
        if role:
            raise InputError(f"Column {name!r} is the target, so it cannot be in --{role} as well.")
    for name in set(schema.id) & set(schema.time):
        raise InputError(f"Column {name!r} cannot be both the id and the time.")
