import pytest

from undrift.relay import wire
from undrift.relay.schema import Schemas


def field(number: int, body: bytes) -> bytes:
    size, length = len(body), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + body


def entry(number: int, name: str, size: int = 5) -> bytes:
    return field(number, field(1, name.encode()) + field(2, b"x" * size))


OPTIONAL = field(6, b"\x08\x01\x10\x01")


def test_trimming_keeps_the_named_types_and_all_that_is_not_a_type(tmp_path):
    own, function = field(1, b"block"), entry(7, "arn_parse")
    kept, dropped = entry(2, "a_vpc", 300) + entry(3, "a_vpc"), entry(2, "a_db") + entry(8, "a_key")
    Schemas.save(
        tmp_path,
        protocol=5,
        schema=own + dropped + kept + function + OPTIONAL,
        identities=entry(1, "a_db") + entry(1, "a_vpc"),
    )
    schemas = Schemas.load(tmp_path)
    assert schemas.schema({"a_vpc", "other"}) == own + kept + function + OPTIONAL
    assert schemas.identities({"a_vpc"}) == entry(1, "a_vpc")


@pytest.mark.parametrize(
    ("size", "capabilities", "expected"),
    [(300_000, OPTIONAL, True), (300_000, field(6, b"\x08\x01"), False), (10, OPTIONAL, False)],
)
def test_only_a_large_optional_schema_is_worth_relaying(tmp_path, size, capabilities, expected):
    schema = entry(2, "a_vpc", size) + capabilities
    assert Schemas.save(tmp_path, protocol=6, schema=schema, identities=None).worthwhile is expected


def test_a_truncated_message_is_refused():
    with pytest.raises(ValueError, match="truncated"):
        list(wire.fields(entry(2, "a_vpc")[:-1]))


def test_schemas_serve_even_where_they_cannot_be_saved(tmp_path):
    (tmp_path / "file").touch()
    schemas = Schemas.save(tmp_path / "file", protocol=5, schema=entry(2, "a"), identities=None)
    assert schemas.schema({"a"}) == entry(2, "a")
    assert Schemas.load(tmp_path / "file") is None
