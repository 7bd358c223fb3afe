import pytest

from undrift.hcl.values import read_tfvars
from undrift.model.errors import UndriftError


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('"  padded "', "  padded "),
        ('""', ""),
        ('" "', " "),
        ('"# not a comment"', "# not a comment"),
        (r'"a\n\"b\" \\n \u00e9 $${x} %%{y} é"', 'a\n"b" \\n é ${x} %{y} é'),
        ("-1.5", -1.5),
        ("1e3", 1000),
        ("12345678901234567890123", 12345678901234567890123),
        ("null", None),
        ("[true, /* why */ false,\n]", [True, False]),
        ('{ a = 1, "b c" : { 2 = [] }\n true = 3 }', {"a": 1, "b c": {"2": []}, "true": 3}),
        ("<<EOT\n  a\\n\nEOT", "  a\\n\n"),
        ("<<-EOT\n    a\n\n      b\n  EOT", "a\n\n  b\n"),
    ],
)
def test_literals(write, text, value):
    folder = write({"a.tfvars": f"x = {text}".encode()})
    assert read_tfvars(folder / "a.tfvars") == {"x": value}


@pytest.mark.parametrize("text", ["1 + 2", '"a${b}"', "[1, f()]", "{ (k) = 1 }", "!true", "1,000"])
def test_what_is_not_a_literal_is_left_out(write, text):
    assert read_tfvars(write({"a.tfvars": f"x = {text}\ny = 1"}) / "a.tfvars") == {"y": 1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_values_hold_no_templates_or_blocks(write, encoding):
    text = '{"a": "${é}\\"", "module": {"b": [1.5, null]}}'
    folder = write({"a.tfvars.json": text.encode(encoding)})
    assert read_tfvars(folder / "a.tfvars.json") == {"a": '${é}"', "module": {"b": [1.5, None]}}


def test_values_before_a_syntax_error_are_still_known(write):
    folder = write({"a.tfvars": 'password = "hunter2"\nsize = [1,\n'})
    assert read_tfvars(folder / "a.tfvars") == {"password": "hunter2"}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UndriftError, match=r"gone\.tfvars: cannot be read"):
        read_tfvars(tmp_path / "gone.tfvars")


def test_values_in_broken_json_are_still_known(write):
    folder = write({"a.tfvars.json": '// prod\n{"a": {"b": 1}, "c": oops, "password": "x",}'})
    assert read_tfvars(folder / "a.tfvars.json") == {"a": {"b": 1}, "password": "x"}
