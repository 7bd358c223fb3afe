"""One night, from the change in the console to the resolved page."""

import json

import pytest

from lab import meddle
from lab.channels import PagerDuty, Slack
from lab.cloudtrail import recorded
from lab.forges import GitHub

pytestmark = pytest.mark.lab

MAIN = """
resource "aws_vpc" "main" {
  cidr_block = "10.5.0.0/16"
}

resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.5.1.0/24"
}

resource "aws_security_group" "api" {
  name   = "story-api"
  vpc_id = aws_vpc.main.id
}

resource "aws_ecs_service" "api" {
  name            = "story-api"
  cluster         = "CLUSTER"
  task_definition = "TASK"
  desired_count   = 4

  network_configuration {
    subnets         = [aws_subnet.a.id]
    security_groups = [aws_security_group.api.id]
  }
}
"""
SETTINGS = """
[heal]
mode = "auto"

[[audit]]
kind = "cloudtrail"

[[account]]
id = "123456789012"
heal_role = "arn:aws:iam::123456789012:role/undrift-heal"

[tickets]
kind = "forge"

"""


def test_the_whole_story(sandbox, cloud, tmp_path):
    box, ecs = sandbox, cloud.client("ecs")
    cluster = ecs.create_cluster(clusterName="story")["cluster"]["clusterArn"]
    task = ecs.register_task_definition(
        family="story", containerDefinitions=[{"name": "api", "image": "api", "memory": 64}]
    )["taskDefinition"]["taskDefinitionArn"]
    with (
        recorded(cloud) as trail,
        Slack() as slack,
        PagerDuty() as pager,
        GitHub(tmp_path) as forge,
    ):
        box.write(
            {
                "app/main.tf": MAIN.replace("CLUSTER", cluster).replace("TASK", task),
                "undrift.toml": "\n".join(
                    (SETTINGS, forge.settings, slack.settings, pager.settings)
                ),
            }
        )
        box.apply("app")
        box.commit()
        forge.publish(box.root)
        box.env |= trail.variables() | slack.env | pager.env | forge.env

        def run(*words):
            done = box.undrift("run", "--format", "json", *words)
            assert done.returncode != 1, done.stdout + done.stderr
            return done.returncode, json.loads(done.stdout)

        assert run()[0] == 0
        dana = trail.as_person("dana@example.com")
        meddle.open_port(dana, "story-api")
        dana.client("ecs").update_service(cluster="story", service="story-api", desiredCount=12)

        _, dry = run("--dry-run")
        assert {each["status"] for each in dry["heals"] + dry["deliveries"]} == {"planned"}
        assert (meddle.open_ports(cloud, "story-api"), slack.requests, forge.pulls()) == (
            [22],
            [],
            [],
        )

        status, report = run("--artifact", str(tmp_path / "audit.json"))
        assert (status, json.loads((tmp_path / "audit.json").read_text())) == (2, report)
        assert meddle.open_ports(cloud, "story-api") == []
        (revoked,) = [r for r in trail.records if r["eventName"] == "RevokeSecurityGroupIngress"]
        assert "undrift-heal" in revoked["userAgent"]
        (service,) = ecs.describe_services(cluster="story", services=["story-api"])["services"]
        assert service["desiredCount"] == 12
        (left,) = report["stacks"][0]["findings"]
        assert (left["origin"], left["cost"]["ratio"]) == ("unticketed", 3)
        (pull,), (post,) = forge.pulls(), slack.texts
        for words in ("opens tcp 22 to 0.0.0.0/0", "dana@example.com", "console", "no ticket"):
            assert words in post
        assert left["pull_request"] in post
        assert "dana@example.com" in pull.body
        assert (pager.pages, len(pager.open)) == (1, 1)

        assert run()[1]["deliveries"] == []
        assert (len(slack.texts), pager.pages, len(forge.pulls())) == (1, 1, 1)

        forge.merge(pull.number)
        forge.pull_into(box.root)
        last = box.undrift("run", "--format", "junit")
        assert (last.returncode, last.stdout[:5], pager.open) == (0, "<?xml", {})
        assert "slack  sent" in last.stderr
