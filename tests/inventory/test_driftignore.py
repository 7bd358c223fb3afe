""".driftignore means what it means to driftctl."""

import pytest

from undrift.config.driftignore import load_driftignore
from undrift.model.errors import UndriftError


@pytest.mark.parametrize(
    ("text", "ignored", "kept"),
    [
        ("t.a", ["a", "a.b"], ["ab", "A", "b.a"]),
        ("t", ["a"], []),
        ("t.a.tags.Name", [], ["a"]),
        ("t.*/x", ["a.b/c/x", "a/x.y"], ["a/xy"]),
        ("*\n!t.a", ["b"], ["a", "a.b"]),
        ("!t.a\nt.*", ["a"], []),
        ("t.a\n!t.?", [], ["a"]),
        ("#t.a\n t.b\nt.c # why\nt.d  \n\n", ["d"], ["a", "b", "c"]),
        (r"t.a\.b\*" + "\n" + r"t.c\\d", ["a.b*", r"c\d"], ["a.bc"]),
        (r"t.\[a]*", ["[a]x"], ["ax"]),
        ("t.[a-c][^x]\nt.[!z]", ["by", "!", "z"], ["bx", "dy", "y"]),
        ("t.[a\nt.b\\", [], ["[a", "a", "b", "b\\"]),
        ("t." + "*a" * 40 + "b", [], ["a" * 200]),
    ],
)
def test_patterns(tmp_path, text, ignored, kept):
    (tmp_path / ".driftignore").write_text(text)
    is_ignored = load_driftignore(tmp_path)
    assert [id for id in ignored + kept if is_ignored("t", id)] == ignored


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_as_windows_saves_it(tmp_path, encoding):
    (tmp_path / ".driftignore").write_bytes("t.é\r\nt.b\r\n".encode(encoding))
    is_ignored = load_driftignore(tmp_path)
    assert [id for id in "ébc" if is_ignored("t", id)] == ["é", "b"]


def test_only_a_missing_file_is_passed_over(tmp_path):
    file = tmp_path / ".driftignore"
    assert not load_driftignore(tmp_path)("t", "a")
    file.write_bytes(b"#" * (9 << 20))
    with pytest.raises(UndriftError, match="larger than 8 MB"):
        load_driftignore(tmp_path)
    file.unlink()
    file.mkdir()
    with pytest.raises(UndriftError, match="cannot be read"):
        load_driftignore(tmp_path)
