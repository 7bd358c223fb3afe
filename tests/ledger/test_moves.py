"""Absorbed drift and acknowledgements follow a resource to its new address."""

import json

import pytest

import undrift
from lab import plans
from lab.plans import resource
from lab.replay import replay

OLD, NEW = "aws_cloudwatch_log_group.old", "aws_cloudwatch_log_group.new"
# As after `state mv`, or a move that was applied between two scans: the plan does not tell.
UNTOLD = "module.logs.aws_cloudwatch_log_group.this"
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


@pytest.fixture
def acknowledged(repo):
    replay(repo, resource(OLD, CODE, CLOUD))
    undrift.ack(OLD, until="1d", reason="an audit")


@pytest.mark.parametrize("address", [NEW, UNTOLD])
def test_an_acknowledgement_follows_the_resource(repo, acknowledged, later, address):
    for _ in range(2):
        (finding,) = replay(repo, resource(address, CODE, CLOUD)).findings
        assert (finding.address, finding.status) == (address, "acknowledged")
        assert finding.acknowledgement.reason == "an audit"
    told = {(event.address, event.event): event.text for event in undrift.history().events}
    assert told[OLD, "resolved"] == f"moved to {address}"
    assert told[address, "acknowledged"] == f"as it was at {OLD}"
    later(days=2)
    assert [f.status for f in replay(repo, resource(address, CODE, CLOUD)).findings] == ["open"]


@pytest.mark.parametrize(
    ("code", "cloud"),
    [
        pytest.param(CODE, CLOUD | {"retention_in_days": 90}, id="drifted further"),
        pytest.param(CODE | {"id": "other"}, CLOUD | {"id": "other"}, id="another object"),
    ],
)
def test_an_acknowledgement_covers_no_more_at_a_new_address(repo, acknowledged, code, cloud):
    assert [f.status for f in replay(repo, resource(UNTOLD, code, cloud)).findings] == ["open"]


def test_a_second_block_for_the_same_object_is_no_move(repo, acknowledged):
    report = replay(repo, resource(OLD, CODE, CLOUD), resource(UNTOLD, CODE, CLOUD))
    assert {f.address: f.status for f in report.findings} == {OLD: "acknowledged", UNTOLD: "open"}


def test_instances_that_trade_places_keep_their_own_acknowledgements(repo):
    def scan(*ids):
        found = replay(
            repo,
            *(
                resource(f"{OLD}[{index}]", CODE | {"id": id}, CLOUD | {"id": id})
                for index, id in enumerate(ids)
            ),
        ).findings
        return {finding.cloud_id: finding.status for finding in found}

    scan("a", "b")
    undrift.ack(f"{OLD}[0]", until="1d", reason="an audit")
    for _ in range(2):
        assert scan("b", "a") == {"a": "acknowledged", "b": "open"}
