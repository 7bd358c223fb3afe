"""Absorbed drift follows a resource through a `moved` block."""

import json

import pytest

from lab import plans
from lab.plans import resource
from lab.replay import replay

OLD, NEW = "aws_cloudwatch_log_group.old", "aws_cloudwatch_log_group.new"
CODE, CLOUD = ({"id": "logs", "retention_in_days": days} for days in (7, 30))


@pytest.fixture(autouse=True)
def moving(monkeypatch):
    def plan(*resources, **sections):
        document = json.loads(plans.plan(*resources, **sections))
        for entry in document["resource_changes"]:
            if entry["address"] == NEW:
                entry["previous_address"] = OLD
        return json.dumps(document).encode()

    monkeypatch.setattr("lab.replay.plan", plan)


@pytest.mark.parametrize("seen_before", [True, False])
def test_a_rename_does_not_hide_absorbed_drift(repo, seen_before):
    replay(repo, resource(OLD, CODE))
    if seen_before:
        replay(repo, resource(OLD, CODE, CLOUD))
    for _ in range(2):
        (finding,) = replay(repo, resource(NEW, CLOUD, declared=CODE)).findings
        assert (finding.address, [c.verdict for c in finding.changes]) == (NEW, ["drift"])


def test_a_new_block_at_the_old_address_was_not_deleted(repo):
    replay(repo, resource(OLD, CODE))
    report = replay(repo, resource(NEW, CODE), resource(OLD, None, None, {"retention_in_days": 1}))
    assert {finding.kind for finding in report.findings} == {"unapplied"}
