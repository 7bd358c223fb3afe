"""Text from the cloud stays text in every format."""

import json

import pytest
from markdown_it import MarkdownIt

import undrift
from lab.plans import plan, resource
from undrift.reports import FORMATS

HOSTILE = [
    "```\n# heading\n```",
    "a | b \\| <script>alert(1)</script>",
    "x\n/close\n::error::boom",
    "##[error]boom ##vso[task.complete]",
    "\x1b[2J\x1b]0;title\x07\r\u202e",
    "` [link](https://example.com) @all <!channel>",
]


@pytest.fixture(params=HOSTILE)
def report(request):
    live = {"tags": {request.param: request.param}}
    address = f"aws_vpc.a[{json.dumps(request.param)}]"
    return undrift.scan_plan(plan(resource(address, {"tags": {}}, live)))


@pytest.mark.parametrize("format", FORMATS)
def test_no_terminal_or_runner_finds_a_command(report, format):
    text = undrift.render(report, format)
    assert not {"\x1b", "\x07", "\r", "\u202e"} & set(text)
    assert "##[" not in text
    assert "##vso[" not in text
    assert not any(line.lstrip().startswith(("::", "/")) for line in text.splitlines())


def test_json_keeps_the_exact_value(report):
    (change,) = json.loads(undrift.render(report, "json"))["stacks"][0]["findings"][0]["changes"]
    assert change["live"] in HOSTILE


def test_markdown_keeps_it_inside_code(report):
    tokens = MarkdownIt("commonmark").enable("table").parse(undrift.render(report, "markdown"))
    inline = [child for token in tokens for child in token.children or ()]
    prose = "".join(token.content for token in inline if token.type == "text")
    assert not {token.type for token in tokens + inline} & {
        "html_block",
        "html_inline",
        "link_open",
    }
    assert not any(word in prose for word in ("heading", "boom", "@all", "script"))
    assert [token.type for token in tokens].count("td_open") == 4
