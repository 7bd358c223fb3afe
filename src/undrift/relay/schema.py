"""A provider's schemas on disk, indexed so that a few types can be read without the rest."""

import os
from collections.abc import Set
from pathlib import Path

import msgspec
from msgspec import Struct

from undrift.relay import wire

# The reply's fields that are maps keyed by type: resources, data sources, ephemeral
# resources, list resources and actions. Protocols 5 and 6 number them alike.
_TYPE_MAPS = frozenset({2, 3, 8, 9, 11})
_IDENTITY_MAPS = frozenset({1})
_CAPABILITIES, _SCHEMA_OPTIONAL = 6, 2
_SMALL = 256 * 1024
_DATA, _INDEX = "schemas.bin", "index.json"

Span = tuple[int, int]


class _Reply(Struct, frozen=True):
    shared: list[Span]
    """What every stack needs: the provider's own block, functions, capabilities."""
    types: dict[str, list[Span]]


class _Index(Struct, frozen=True):
    protocol: int
    worthwhile: bool
    schema: _Reply
    identities: _Reply | None


class Schemas:
    def __init__(self, folder: Path, index: _Index) -> None:
        self._file = folder / _DATA
        self._index = index
        self.protocol = index.protocol
        self.worthwhile = index.worthwhile
        """The schema is large, and the provider works without being asked for it."""
        self.types = index.schema.types.keys()

    @classmethod
    def load(cls, folder: Path) -> "Schemas | None":
        try:
            return cls(folder, msgspec.json.decode((folder / _INDEX).read_bytes(), type=_Index))
        except (OSError, msgspec.DecodeError):
            return None

    @classmethod
    def save(
        cls, folder: Path, *, protocol: int, schema: bytes, identities: bytes | None
    ) -> "Schemas":
        optional = wire.value(wire.value(schema, _CAPABILITIES), _SCHEMA_OPTIONAL) == b"\x01"
        index = _Index(
            protocol=protocol,
            worthwhile=optional and len(schema) >= _SMALL,
            schema=_index(schema, _TYPE_MAPS, 0),
            identities=None
            if identities is None
            else _index(identities, _IDENTITY_MAPS, len(schema)),
        )
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in (
            (_DATA, schema + (identities or b"")),
            (_INDEX, msgspec.json.encode(index)),
        ):
            partial = folder / f"{name}.{os.getpid()}"
            partial.write_bytes(data)
            partial.replace(folder / name)
        return cls(folder, index)

    def schema(self, types: Set[str]) -> bytes:
        return self._trimmed(self._index.schema, types)

    def identities(self, types: Set[str]) -> bytes | None:
        """None if the provider predates resource identities."""
        reply = self._index.identities
        return None if reply is None else self._trimmed(reply, types)

    def _trimmed(self, reply: _Reply, types: Set[str]) -> bytes:
        kept = [span for name in reply.types.keys() & types for span in reply.types[name]]
        with self._file.open("rb", buffering=0) as file:
            return b"".join(
                os.pread(file.fileno(), end - start, start)
                for start, end in sorted(reply.shared + kept)
            )


def _index(message: bytes, maps: Set[int], offset: int) -> _Reply:
    reply = _Reply([], {})
    for field in wire.fields(message):
        span = (offset + field.start, offset + field.end)
        if field.number in maps:
            key = next(wire.fields(message, field.body, field.end))
            reply.types.setdefault(message[key.body : key.end].decode(), []).append(span)
        else:
            reply.shared.append(span)
    return reply
