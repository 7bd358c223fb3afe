"""An address survives being written and read, and other text is refused in words."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from undrift.model.address import Address
from undrift.model.errors import UndriftError

MARKS = st.sampled_from([*'.[]"\\$%{ \n\b\xa0', "${", "%{", "\\u0024", "\\U00110000", "module"])
TEXT = st.lists(MARKS | st.text(max_size=2), max_size=6).map("".join)
KEYS = st.none() | st.integers(0, 2**63 - 1) | TEXT
NAMES = st.sampled_from(["a", "b-1", "café", "module", "data"])
ADDRESSES = st.builds(
    Address,
    st.sampled_from(["aws_vpc", "x"]),
    NAMES,
    KEYS,
    st.lists(st.tuples(NAMES, KEYS), max_size=3).map(tuple),
    st.booleans(),
)


def test_what_is_written_is_read_back(seeded):
    @seeded
    @given(ADDRESSES)
    def check(address):
        assert Address.parse(str(address)) == address

    check()


def test_damaged_text_is_an_address_or_is_refused(seeded):
    @seeded
    @given(ADDRESSES.map(str), st.integers(0, 30), st.integers(0, 3), TEXT)
    def check(text, at, cut, noise):
        try:
            address = Address.parse(text[:at] + noise + text[at + cut :])
        except UndriftError:
            return
        assert Address.parse(str(address)) == address

    check()


@pytest.mark.parametrize(
    ("key", "written"),
    [
        ("é 😀", "é 😀"),
        ("\xa0\b\x7f\u200b", r"\u00a0\u0008\u007f\u200b"),
        ("\U000e0001", r"\U000e0001"),
        ('"\\\n', r"\"\\\n"),
        ("${a} $${b} %{c}", "$${a} $$${b} %%{c}"),
    ],
)
def test_a_key_is_written_as_the_engines_write_it(key, written):
    assert str(Address("a", "b", key)) == f'a.b["{written}"]'
    assert Address.parse(f'a.b["{written}"]').key == key


@pytest.mark.parametrize("index", ["9" * 5000, "\u0663", "-1", "1.0", ""], ids=range(5))
def test_what_is_no_index(index):
    with pytest.raises(UndriftError, match="is not a resource address"):
        Address.parse(f"a.b[{index}]")
