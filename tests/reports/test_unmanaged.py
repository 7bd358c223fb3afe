"""What an inventory's report says when nothing in it is open."""

import pytest

from undrift.model.inventory import Gap
from undrift.model.report import Finding, StackReport
from undrift.model.unmanaged import UnmanagedReport
from undrift.reports import FORMATS, render
from undrift.reports.github import annotations
from undrift.reports.layout import headline


def account(*statuses):
    facts = {"signature": "", "stack": "aws:1", "type": "aws_vpc", "summary": "in no state"}
    facts |= {"kind": "unmanaged", "category": "other", "severity": "low"}
    findings = tuple(Finding(id=s, address=f"aws_vpc.{s}", status=s, **facts) for s in statuses)
    return (StackReport(name="aws:1", status="clean", findings=findings),)


def test_quiet_resources_are_not_called_nothing():
    report = UnmanagedReport(stacks=account("ignored", "acknowledged"))
    assert render(report).endswith("No open findings, 1 acknowledged, 1 ignored.\n")
    assert render(UnmanagedReport(stacks=account())) == "Nothing unmanaged was found.\n"


@pytest.mark.parametrize("where", ["aws:1", "azure"])
def test_every_format_admits_a_gap(where):
    gap = Gap(where=where, what="aws_vpc", reason="AccessDenied")
    report = UnmanagedReport(stacks=account(), gaps=(gap,), partial=True)
    assert [each for each in FORMATS if "AccessDenied" not in render(report, each)] == []
    assert "AccessDenied" in next(annotations(report))
    assert "incomplete" in headline(report)
