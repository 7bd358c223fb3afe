"""Whatever is written parses back equal, and no byte outside the edit moves."""

import base64
import json
import subprocess
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab import tools
from undrift.edit.rewrite import Rewriter, alike
from undrift.edit.scope import Node, Scope
from undrift.edit.splices import File, spliced
from undrift.hcl.documents import parse
from undrift.hcl.expressions import constant
from undrift.hcl.write import literal

PIECES = st.sampled_from(["${", "%{", "$", "%", "{", "}", '"', "\\", "\n", "\r", "#", "//", "EOT"])
TEXT = st.lists(PIECES | st.text(max_size=3), max_size=6).map("".join)
SCALARS = TEXT | st.integers(-(10**9), 10**9) | st.booleans()
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=10,
)
SEEDED = settings(derandomize=True, max_examples=200, deadline=None)
FRAMES = {
    "native": ('\ufeff# above\r\nother = "x"\r\nvalue = ', " # beside\r\n/* below */\r\n"),
    "json values": ('{\n  "other": "x",\n  "value": ', "\n}\n"),
}


def edited(syntax, old, new, indent, narrow=False):
    head, tail = (part.encode() for part in FRAMES[syntax])
    blank = File(Path("f"), "f", head, json=syntax != "native", templates=syntax == "native")
    data = head + blank.splice(0, 0, blank.value(old, indent)).text + tail
    file = File(blank.path, "f", data, blank.json, blank.templates)
    scope = Scope(Path(), Path(), Path(), lambda *_: pytest.fail("a literal refers to nothing"))
    node = Node(parse(data, syntax).body.arguments["value"].expression, file, scope)
    after = spliced(Rewriter(narrow).value(node, old, new)).get(file.path, data)
    document = parse(after, syntax)
    assert document.intact
    assert (after[: len(head)], after[-len(tail) :]) == (head, tail)
    assert syntax != "native" or after.count(b"\n") == after.count(b"\r\n")
    return constant(document.body.arguments["value"].expression)


@pytest.mark.parametrize("syntax", FRAMES)
@given(VALUES, st.sampled_from([None, ""]))
@SEEDED
def test_any_value_is_written_exactly(syntax, new, indent):
    assert edited(syntax, None, new, indent) == new


WORDS = st.text("abcdefghijklmnopqrstuvwxyz", min_size=1, max_size=30).map("w{}".format)
TABLES = st.dictionaries(
    st.sampled_from("abcdef"), WORDS | st.lists(WORDS, max_size=5, unique=True)
)


@pytest.mark.parametrize("syntax", FRAMES)
@given(TABLES, TABLES, st.sampled_from([None, ""]), st.booleans())
@SEEDED
def test_maps_and_lists_are_patched_in_any_layout(syntax, old, new, indent, narrow):
    assert alike(edited(syntax, old, new, indent, narrow), new)


@pytest.mark.lab
def test_the_engine_reads_what_was_written(tmp_path):
    values = []
    SEEDED(given(VALUES)(lambda value: values.append(value)))()
    # The engine keeps every string in composed form.
    values = [
        v for v in values if unicodedata.is_normalized("NFC", json.dumps(v, ensure_ascii=False))
    ]
    (tmp_path / "main.tf").write_text(f"locals {{\n  all = {literal(values)}\n}}\n")
    shown = subprocess.check_output(
        [tools.program("terraform"), "console"],
        input="base64encode(jsonencode(local.all))",
        cwd=tmp_path,
        text=True,
        env={"CHECKPOINT_DISABLE": "1"},
    )
    assert json.loads(base64.b64decode(json.loads(shown))) == values
