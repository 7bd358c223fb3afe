"""The table of types. `expressions` describes the language of its cells."""

import tomllib
from importlib.resources import files
from typing import Any

from msgspec import Struct, convert


class Detail(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A further call for each item, whose answer joins the item."""

    call: str
    params: dict[str, Any]
    pick: str = "@"


class Row(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    each: str | None = None
    """The type whose items this one is listed for. Expressions see that item as `parent`."""
    call: str | None = None
    """ "service.operation". Without one, `items` looks into the parent."""
    params: dict[str, Any] = {}
    """Strings in them are templates."""
    items: str
    """Picks a list from each page. An item that is a plain string becomes `value`."""
    detail: Detail | None = None
    skip: str | None = None
    worldwide: bool = False
    region: str | None = None
    """Where an item of a worldwide list lives."""
    config: str | None = None
    """AWS Config's name, for a type that it records in the shape that `items` have."""
    id: str
    state_id: str | None = None
    by_attributes: bool = False
    arn: str | None = None
    tags: str | None = None
    """Without it, an item with an ARN gets its tags from the tagging API."""
    default: str | None = None
    parents: tuple[str, ...] = ()
    attributes: dict[str, str] = {}


def _read() -> dict[str, Row]:
    tables = sorted(files(__package__).joinpath("tables").iterdir(), key=str)
    text = "\n".join(table.read_text("utf-8") for table in tables if table.name.endswith(".toml"))
    return convert(tomllib.loads(text), dict[str, Row])


ROWS = _read()


def is_worldwide(row: Row) -> bool:
    return is_worldwide(ROWS[row.each]) if row.each else row.worldwide
