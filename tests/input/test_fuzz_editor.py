"""Edits to code in layouts that only a person would write: the value is right, comments stay."""

import re
from itertools import count
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from undrift.edit import layout
from undrift.edit.rewrite import Rewriter
from undrift.edit.scope import Node, Scope
from undrift.edit.splices import File, spliced
from undrift.hcl.documents import parse
from undrift.hcl.expressions import constant

SPACE = st.sampled_from(["", " ", "\t", ' /* NOTE, {" */ '])
BREAK = st.sampled_from(["\n", "\n\n  ", " # NOTE, ]}\n  ", " // NOTE\n", " /* NOTE\n, */\n"])
GAP = SPACE | BREAK
NAMES = st.lists(st.sampled_from("abcde"), unique=True, max_size=4)
SPELLING = st.sampled_from(['"{}"', '"{}"', '("{}")', "<<-E\n  {}\n  E\n"])
LINE_ENDS = st.sampled_from(["\n", "\r\n"])


@st.composite
def collections(draw):
    """A list or a map as text, its value, and another value."""
    old, new, is_map = draw(NAMES), draw(NAMES), draw(st.booleans())
    text = ("{" if is_map else "[") + draw(GAP)
    for name in old:
        if is_map:
            text += draw(st.sampled_from(["{} = ", '"{}": ', '("{}")='])).format(name)
        text += (value := draw(SPELLING).format(name))
        if name == old[-1] and draw(st.booleans()):
            text += draw(GAP)
        elif is_map and value.endswith("\n"):
            continue
        elif is_map:
            text += draw(BREAK) if draw(st.booleans()) else f"{draw(SPACE)},{draw(GAP)}"
        else:
            text += f"{draw(GAP)},{draw(GAP)}"
    if is_map:
        return text + "}", *({name: name for name in names} for names in (old, new))
    return text + "]", old, new


@st.composite
def blocks(draw):
    """A block as text, and its arguments."""
    text = f'r{draw(SPACE)} "x" {draw(SPACE)}{{'
    if draw(st.booleans()):
        names = draw(NAMES)[:1]
        inside = "".join(f"{name} = 1{draw(SPACE)}" for name in names)
        return f"{text}{draw(SPACE)}{inside}}}", names
    names = draw(NAMES)
    text += draw(BREAK)
    for name in names:
        text += f"{draw(SPACE)}{name} = 1{draw(BREAK)}"
    if draw(st.booleans()):
        text += f"old {{}}{draw(BREAK)}"
    return f"{text}{draw(SPACE)}}}", names


def saved(text, line_end):
    numbers = count()
    text = re.sub("NOTE", lambda _: f"NOTE{next(numbers)};", text)
    return File(Path("f"), "f", text.replace("\n", line_end).encode())


def after(file, splices, line_end):
    data = spliced(splices).get(file.path, file.data)
    document = parse(data)
    assert document.intact, data
    assert data.count(b"\r\n") == data.count(b"\n") * (line_end == "\r\n"), data
    return document


def words(members):
    return sorted(map(str.strip, members))


def notes(data):
    return re.findall(rb"NOTE\d+;", data)


def test_members_come_and_go(seeded):
    @seeded
    @given(collections(), LINE_ENDS)
    def check(collection, line_end):
        text, old, new = collection
        file = saved(f"x = {text}\ny = 1\n", line_end)
        expression = parse(file.data).body.arguments["x"].expression
        assert words(constant(expression)) == sorted(old)
        # A heredoc's value ends in a line end.
        written = constant(expression)
        if isinstance(old, list):
            old, new = written, [dict(zip(old, written, strict=True)).get(n, n) for n in new]
        node = Node(expression, file, Scope(Path(), Path(), Path(), None))
        document = after(file, Rewriter(narrow=False).value(node, old, new), line_end)
        assert words(document.body.constant("x")) == words(new), document.data
        assert document.body.constant("y") == 1
        if set(old) <= set(new):
            assert notes(document.data) == notes(file.data), document.data

    check()


def test_a_block_gains_arguments_and_blocks(seeded):
    @seeded
    @given(blocks(), st.booleans(), LINE_ENDS)
    def check(block, nested, line_end):
        text, names = block
        file = saved(f"{text}\n", line_end)
        (section,) = parse(file.data).body.blocks
        values = {"added": 1} | ({"new": [{"k": 2}]} if nested else {})
        document = after(file, layout.add_statements(file, section, values), line_end)
        (section,) = document.body.blocks
        assert section.body.constants() == dict.fromkeys([*names, "added"], 1), document.data
        assert [b.body.constants() for b in section.body.each("new")] == [{"k": 2}] * nested
        assert notes(document.data) == notes(file.data), document.data

    check()


def test_a_block_is_removed_or_followed_without_harm_to_its_neighbours(seeded):
    @seeded
    @given(BREAK, SPACE, blocks(), BREAK, LINE_ENDS)
    def check(above, lead, block, below, line_end):
        file = saved(f"a {{}}{above}{lead}{block[0]}{below}z {{}} /* end */\n", line_end)
        span = parse(file.data).body.blocks[1].span
        for splice, kinds in (
            (layout.remove_block(file, span), "az"),
            (layout.append(file, "n {}\n", span[1]), "arnz"),
        ):
            document = after(file, [splice], line_end)
            assert "".join(each.kind for each in document.body.blocks) == kinds, document.data

    check()
