from datetime import timedelta
from pathlib import Path
from typing import Literal

import pytest
from msgspec import Struct

from undrift.config.durations import parse_duration
from undrift.config.settings import Settings, StackSettings, find_root, load_settings
from undrift.config.toml import read_toml
from undrift.model.errors import UndriftError

SAMPLE = 'engine = "OpenTofu"\ntimeout = "1h 30m"\n[[stack]]\npath = "é"\ntimeout = 90\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_as_any_editor_saves_it(repo, encoding, line_end):
    root = repo({"undrift.toml": SAMPLE.replace("\n", line_end).encode(encoding)})
    assert load_settings(root) == Settings(
        engine="tofu",
        timeout=timedelta(minutes=90),
        stacks=(StackSettings(path="é", timeout=timedelta(seconds=90)),),
    )


STACK = '[[stack]]\npath = "a"\n'


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("jobs = 1\nexlude = []", 2, 'unknown key "exlude"\nDid you mean "exclude"?'),
        (STACK * 2 + "var-files = []", 5, 'Did you mean "var_files"?'),
        (STACK + "jobs = 2", 3, 'unknown key "jobs" in stack'),
        ('[stack]\npath = "a"', 1, "Start each table with [[stack]]"),
        (STACK + '\n[[stack]]\nowner = "x"', 4, '"path" is missing'),
        ('jobs = "4"', 1, "must be a whole number, not text"),
        ("jobs = true", 1, "must be a whole number"),
        ("jobs = 0", 1, "Use 1 or more"),
        ('exclude = "a"', 1, "square brackets"),
        ('exclude = [\n"a]", # "\n"""\nb = [\n""",\n3]', 6, "each item of exclude must be text"),
        (STACK * 2 + '[stack.env]\nA = "1"\n"B.c" = 2', 7, "stack.env.B.c must be text"),
        (STACK + "vars = { a = [nan] }", 3, "finite"),
        (STACK + "vars.day = 2024-01-01 10:00:00", 3, "Put it in quotes"),
        (STACK + 'env = { A = "\\u0000" }', 3, "NUL"),
        (STACK + 'var_files = ["{workspce}.tfvars"]', 3, 'Did you mean "{workspace}"?'),
        (STACK + 'env = { A = "${workspace}" }', 3, "unknown placeholder"),
        (STACK + 'workspaces = ["a, b"]', 3, "not a workspace name"),
        (STACK + "workspaces = []", 3, "is empty"),
        (STACK + 'engine = "terrafrom"', 3, 'Did you mean "terraform"?'),
        ('engine = "terragrunt"', 1, "not an engine"),
        ('timeout = "soon"', 1, "not a length of time"),
        ("timeout = 0", 1, "cannot be 0"),
        ("\ntimeout = 15m", 2, "Put text in quotes"),
        ("engine = \u201ctofu\u201d", 1, "curly quotes"),
        ("jobs\u00a0= 1", 1, "U+00A0"),
        ("```toml\njobs = 1\n```", 1, "Markdown fences"),
        ("jobs: 1", 1, "key = value"),
        ("jobs = 1\njobs = 2\n", 2, "already set"),
        ('[[stack]]\npath = "envs\\prod"', 2, "forward slashes"),
        ('exclude = ["a",', 1, "not valid TOML"),
    ],
)
def test_a_mistake_is_named_with_its_line(repo, text, line, says):
    with pytest.raises(UndriftError) as raised:
        load_settings(repo({"undrift.toml": text.encode()}))
    assert raised.value.problem.where == f"undrift.toml:{line}"
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"#" * (2**20 + 1), "larger than 1 MB"),
        (b"a = " + b"[" * 5000, "nested more than 100 levels"),
        (b'jobs = "x"\nexlude = []', r"(?s)2 mistakes.*toml:2.*toml:1"),
    ],
    ids=range(3),
)
def test_faults_of_the_whole_file(repo, data, says):
    with pytest.raises(UndriftError, match=says):
        load_settings(repo({"undrift.toml": data}))


class Rule(Struct):
    level: Literal["high", "low"]


class Rules(Struct):
    type: dict[str, tuple[Rule, ...]]


def test_choices_are_read_in_any_letter_case(repo):
    text = '[[type.a]]\nlevel = "HIGH"\n'
    assert read_toml(repo({"k.toml": text}) / "k.toml", Rules) == Rules({"a": (Rule("high"),)})
    with pytest.raises(UndriftError, match=r'(?s)k.toml:4: .*Did you mean "low"'):
        read_toml(repo({"k.toml": text + '[[type.a]]\nlevel = "lo"'}) / "k.toml", Rules)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("4h", 14_400), (" 1.5 Days", 129_600), ("1m30s", 90), ("90", 90), (2.5, 2.5), ("0", 0)],
)
def test_durations(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "h", "-1h", "1h30", "1,5h", "5ms", "nan", "99999999999w"])
def test_what_is_not_a_duration(text):
    with pytest.raises(UndriftError):
        parse_duration(text)


def test_the_root(repo):
    top = repo({"a/undrift.toml": "", "a/b/main.tf": "", "c/main.tf": ""})
    assert find_root(Path("a/b/main.tf")) == top / "a"
    assert find_root(Path("c")) == top / "c"
    repo({".git/HEAD": "", "c/.git": "gitdir: elsewhere"})
    assert find_root(Path("a/b")) == top
    assert find_root(Path("c")) == top / "c"
