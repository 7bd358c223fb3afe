"""Text from the cloud stays text in every format."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

import undrift
from lab.plans import plan, resource
from undrift.reports import FORMATS
from undrift.reports.github import annotations

HOSTILE = [
    "```\n# heading\n```",
    "a | b \\| <script>alert(1)</script>",
    "x\n/close\n::error::boom",
    "##[error]boom ##vso[task.complete]",
    "\x1b[2J\x1b]0;title\x07\r\u202e",
    "` [link](https://example.com) @all <!channel>",
    "\x00\x0b\uffff ]]> &x; %0A::error::boom, file=x {0}",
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


def test_html_gains_no_element(report):
    page = undrift.render(report, "html").partition("<main>")[2]
    assert not {"script", "!channel"} & set(re.findall(r"<([!\w]+)", page))
    assert re.findall(r'href="(.)', page) == ["#"]


def test_junit_stays_well_formed(report):
    root = ElementTree.fromstring(undrift.render(report, "junit").encode())
    assert [node.tag for node in root.iter()][2:] == ["testcase", "testcase", "failure"]


def test_sarif_gains_no_link_or_placeholder(report):
    (result,) = json.loads(undrift.render(report, "sarif"))["runs"][0]["results"]
    assert not re.search(r"\]\(|(?<!\{)\{0", result["message"]["text"])


def test_an_annotation_is_one_command_with_its_own_properties(report):
    (line,) = annotations(report)
    assert re.fullmatch(r"::\w+ title=[^:,\n]*::[^\r\n]*", line)
    assert "##[" not in line
    assert "%0A::" not in line
