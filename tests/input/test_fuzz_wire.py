"""Trimming keeps exactly the wanted fields, and damage is refused in one way."""

from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from undrift.relay import wire
from undrift.relay.schema import Schemas

MAPS = (2, 3, 8, 9, 11)
NAMES = st.sampled_from(["a_vpc", "a_vpc_rule", "a_db", "é"])
BODIES = st.binary(max_size=8) | st.sampled_from([127, 128, 16_384]).map(bytes)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


@st.composite
def typed(draw):
    name = draw(NAMES)
    entry = field(1, name.encode()) + field(2, draw(BODIES))
    return name, field(draw(st.sampled_from(MAPS)), entry)


@st.composite
def untyped(draw):
    number = draw(st.sampled_from([1, 4, 7, 16, 2**29 - 1]))
    kind, body = draw(
        st.tuples(st.just(0), st.integers(0, 2**64 - 1).map(varint))
        | st.tuples(st.just(1), st.binary(min_size=8, max_size=8))
        | st.tuples(st.just(2), BODIES.map(lambda body: varint(len(body)) + body))
        | st.tuples(st.just(5), st.binary(min_size=4, max_size=4))
    )
    return None, varint(number << 3 | kind) + body


PARTS = st.lists(typed() | untyped(), max_size=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("schemas")


def test_trimming_keeps_the_wanted_types_and_every_other_field(folder, seeded):
    @seeded
    @given(PARTS, st.sets(NAMES))
    def check(parts, wanted):
        schema = b"".join(data for _, data in parts)
        Schemas.save(folder, protocol=6, schema=schema, identities=None)
        kept = b"".join(data for name, data in parts if name is None or name in wanted)
        assert Schemas.load(folder).schema(wanted) == kept

    check()


def test_a_damaged_reply_is_kept_whole_or_refused(folder, seeded):
    @seeded
    @given(PARTS, st.integers(0, 40), st.integers(0, 3), st.binary(max_size=3))
    def check(parts, at, cut, noise):
        data = b"".join(data for _, data in parts)
        data = data[:at] + noise + data[at + cut :]
        with suppress(ValueError):
            found = list(wire.fields(data))
            assert b"".join(data[each.start : each.end] for each in found) == data
            assert all(one.end == other.start for one, other in pairwise(found))
            schemas = Schemas.save(folder, protocol=6, schema=data, identities=None)
            assert schemas.schema(set(schemas.types)) == data

    check()


@pytest.mark.parametrize(
    ("entry", "name"), [(b"", ""), (field(2, b"x") + field(1, b"a_vpc"), "a_vpc")]
)
def test_a_map_entry_may_lack_its_key_or_have_it_last(folder, entry, name):
    schemas = Schemas.save(folder, protocol=6, schema=field(2, entry), identities=None)
    assert list(schemas.types) == [name]


def test_zeros_are_no_message():
    with pytest.raises(ValueError, match="without a number"):
        list(wire.fields(bytes(64)))
