"""Credentials for another account or region must not read as a mass deletion."""

import json

import pytest

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def box(module_sandbox):
    module_sandbox.write(
        {"main.tf": 'resource "aws_cloudwatch_log_group" "a" { name = "place" }\n'}
    )
    module_sandbox.apply()
    return module_sandbox


def scan(box, **env):
    done = box.undrift("scan", "--format", "json", env=env)
    return done.returncode, json.loads(done.stdout)["stacks"][0]


def test_another_account_fails_the_stack(box, cloud):
    role = cloud.client("sts").assume_role(
        RoleArn="arn:aws:iam::999999999999:role/other", RoleSessionName="other"
    )["Credentials"]
    status, stack = scan(
        box,
        AWS_ACCESS_KEY_ID=role["AccessKeyId"],
        AWS_SECRET_ACCESS_KEY=role["SecretAccessKey"],
        AWS_SESSION_TOKEN=role["SessionToken"],
    )
    assert (status, stack["status"], stack["findings"]) == (1, "failed", [])
    assert "account 123456789012, but the provider uses account 999999999999" in stack["error"]


def test_another_region_fails_a_stack_with_deletions(box, cloud):
    # Provider 6 reads each resource in the region that state holds.
    assert scan(box, AWS_REGION="us-west-2")[0] == 0
    cloud.client("logs").delete_log_group(logGroupName="place")
    status, stack = scan(box, AWS_REGION="us-west-2")
    assert (status, stack["status"]) == (1, "failed")
    assert "region eu-west-1, but the provider uses region us-west-2" in stack["error"]

    status, stack = scan(box)
    assert (status, [(f["kind"], f["doubt"]) for f in stack["findings"]]) == (
        2,
        [("deleted", None)],
    )
