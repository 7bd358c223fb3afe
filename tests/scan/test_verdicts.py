"""Every verdict, from the real engine and provider."""

import json

import pytest

from lab import meddle
from lab.emulator import ACCOUNT, REGION

pytestmark = pytest.mark.lab

OLD_SECRET, NEW_SECRET = "first-Secret-81c2", "second-Secret-77e0"
CODE = """
provider "aws" {
  default_tags {
    tags = { managed = "terraform" }
  }
}
variable "password" {
  default   = "first-Secret-81c2"
  sensitive = true
}
resource "aws_vpc" "main" { cidr_block = "10.1.0.0/16" }
resource "aws_security_group" "inline" {
  name   = "v-inline"
  vpc_id = aws_vpc.main.id
  ingress {
    protocol    = "tcp"
    from_port   = 22
    to_port     = 22
    cidr_blocks = ["10.0.0.0/8"]
  }
}
resource "aws_security_group" "separate" {
  name   = "v-separate"
  vpc_id = aws_vpc.main.id
}
resource "aws_vpc_security_group_ingress_rule" "https" {
  security_group_id = aws_security_group.separate.id
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
  cidr_ipv4         = "10.0.0.0/8"
}
resource "aws_security_group_rule" "peers" {
  security_group_id        = aws_security_group.separate.id
  type                     = "ingress"
  protocol                 = "6"
  from_port                = 5432
  to_port                  = 5432
  source_security_group_id = aws_security_group.inline.id
}
resource "aws_vpc_security_group_egress_rule" "all" {
  security_group_id = aws_security_group.separate.id
  ip_protocol       = "tcp"
  from_port         = 0
  to_port           = 65535
  cidr_ipv4         = "0.0.0.0/0"
}
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.1.1.0/24"
}
resource "aws_internet_gateway" "main" { vpc_id = aws_vpc.main.id }
resource "aws_route_table" "main" { vpc_id = aws_vpc.main.id }
resource "aws_route" "out" {
  route_table_id         = aws_route_table.main.id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.main.id
}
resource "aws_network_acl" "main" { vpc_id = aws_vpc.main.id }
resource "aws_network_acl_rule" "https" {
  network_acl_id = aws_network_acl.main.id
  rule_number    = 100
  protocol       = "tcp"
  rule_action    = "allow"
  cidr_block     = "10.0.0.0/8"
  from_port      = 443
  to_port        = 443
}
locals {
  read = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = ["s3:GetObject"], Resource = "*" }]
  })
}
resource "aws_iam_role" "app" {
  name = "v-app"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}
resource "aws_iam_role_policy" "read" {
  name   = "read"
  role   = aws_iam_role.app.id
  policy = local.read
}
resource "aws_iam_policy" "read" {
  name   = "v-read"
  policy = local.read
}
resource "aws_iam_role_policy_attachment" "read" {
  role       = aws_iam_role.app.name
  policy_arn = aws_iam_policy.read.arn
}
resource "aws_s3_bucket" "files" { bucket = "v-files" }
resource "aws_s3_bucket_versioning" "files" {
  bucket = aws_s3_bucket.files.id
  versioning_configuration { status = "Enabled" }
}
resource "aws_instance" "web" {
  ami           = "ami-12c6146b"
  instance_type = "m5.xlarge"
  tags          = { Name = "v-web" }
}
resource "aws_sns_topic" "gone" { name = "v-gone" }
resource "aws_ssm_parameter" "topic" {
  name           = "/v/topic"
  type           = "String"
  insecure_value = aws_sns_topic.gone.arn
}
resource "aws_ssm_parameter" "secret" {
  name  = "/v/secret"
  type  = "SecureString"
  value = var.password
}
resource "aws_cloudwatch_log_group" "edited" {
  name              = "v-edited"
  retention_in_days = 7 # edited
}
resource "aws_cloudwatch_log_group" "both" {
  name              = "v-both"
  retention_in_days = 7 # both
}
resource "aws_cloudwatch_log_group" "adopted" {
  name              = "v-adopted"
  retention_in_days = 7 # adopted
}
resource "aws_cloudwatch_log_group" "ignored" {
  name              = "v-ignored"
  retention_in_days = 7
  lifecycle { ignore_changes = [retention_in_days] }
}
resource "aws_cloudwatch_log_group" "stamped" {
  name = "v-stamped"
  tags = { applied = timestamp() }
}
resource "terraform_data" "always" { triggers_replace = plantimestamp() }
resource "local_file" "rendered" {
  filename = "${path.module}/rendered.txt"
  content  = "made by the apply"
}
""".replace('provider "aws" {', 'provider "aws" {\n  s3_use_path_style = true')
# moto does not keep a bucket's tags, so the bucket's provider sets none.
CODE = CODE.replace('{ bucket = "v-files" }', '{\n  provider = aws.bare\n  bucket = "v-files"\n}')
CODE += 'provider "aws" {\n  alias = "bare"\n  s3_use_path_style = true\n}\n'

OTHER_STACK = """
data "aws_security_group" "shared" { name = "v-separate" }
resource "aws_vpc_security_group_ingress_rule" "metrics" {
  security_group_id = data.aws_security_group.shared.id
  ip_protocol       = "tcp"
  from_port         = 9100
  to_port           = 9100
  cidr_ipv4         = "10.9.0.0/16"
}
"""


@pytest.fixture(scope="module")
def runs(module_sandbox, cloud):
    box = module_sandbox
    box.write({"app/main.tf": CODE, "monitoring/main.tf": OTHER_STACK})
    box.apply("app")
    box.apply("monitoring")
    (box.root / "app/rendered.txt").unlink()
    clean = box.undrift("scan")

    meddle.open_port(cloud, "v-inline")
    meddle.open_port(cloud, "v-separate", 3389)
    meddle.tag_group(cloud, "v-inline", "note", f"login with {OLD_SECRET} today")
    meddle.grant_everything(cloud, "v-app")
    meddle.resize(cloud, "v-web", "m5.8xlarge")
    meddle.set_secret(cloud, "/v/secret", NEW_SECRET)
    cloud.client("sns").delete_topic(TopicArn=f"arn:aws:sns:{REGION}:{ACCOUNT}:v-gone")
    for name in ("both", "adopted", "ignored"):
        meddle.keep_logs(cloud, f"v-{name}", 30)
    edited = CODE.replace("7 # edited", "14").replace("7 # both", "60").replace("7 # adopted", "30")
    box.write({"app/main.tf": edited})
    return clean, box.undrift("scan", "--format", "json", "--verbose")


@pytest.fixture(scope="module")
def findings(runs):
    stacks = json.loads(runs[1].stdout)["stacks"]
    assert [stack["error"] for stack in stacks] == [None, None]
    return {finding["address"]: finding for stack in stacks for finding in stack["findings"]}


def test_nothing_is_found_straight_after_an_apply(runs):
    assert runs[0].returncode == 0, runs[0].stdout
    assert "No open findings. 2 stacks: 2 clean." in runs[0].stdout


EXPECTED = {
    "aws_security_group.inline": ("drift", "critical", "revert", "opens tcp 22 to 0.0.0.0/0"),
    "aws_security_group.separate": (
        "unenforced",
        "critical",
        "nothing",
        "opens tcp 3389 to 0.0.0.0/0",
    ),
    "aws_iam_role.app": (
        "unenforced",
        "critical",
        "nothing",
        "grants * on * through inline policy debug",
    ),
    "aws_instance.web": ("drift", "medium", "revert", "m5.xlarge → m5.8xlarge"),
    "aws_ssm_parameter.secret": ("drift", "high", "revert", "changes value"),
    "aws_cloudwatch_log_group.edited": (
        "unapplied",
        "low",
        "update",
        "not applied yet: retention_in_days: 7 → 14",
    ),
    "aws_cloudwatch_log_group.both": (
        "conflict",
        "medium",
        "update",
        "retention_in_days: 7 → 30, while the code has 60",
    ),
}


@pytest.mark.parametrize("address", EXPECTED)
def test_each_change_gets_its_verdict(findings, address):
    finding = findings[address]
    change = finding["changes"][0]
    found = (change["verdict"], finding["severity"], finding["next_apply"], change["summary"])
    assert found == EXPECTED[address]


def test_nothing_else_is_found(runs, findings):
    assert runs[1].returncode == 2
    assert findings.keys() == {*EXPECTED, "aws_sns_topic.gone"}
    assert len(findings["aws_security_group.separate"]["changes"]) == 1
    assert [c["path"] for c in findings["aws_security_group.inline"]["changes"]] == [
        "ingress",
        "tags.note",
    ]


def test_a_deletion_carries_its_knock_on_changes(findings):
    gone = findings["aws_sns_topic.gone"]
    assert (gone["kind"], gone["next_apply"], gone["doubt"]) == ("deleted", "re-create", None)
    assert gone["knock_on"] == ["aws_ssm_parameter.topic"]


def test_a_finding_names_its_file_and_line(findings):
    lines = CODE.lstrip("\n").splitlines()
    web = findings["aws_instance.web"]
    assert (web["file"], web["category"]) == ("app/main.tf", "financial")
    assert lines[web["line"] - 1].startswith('resource "aws_instance" "web"')
    assert "instance_type" in lines[web["changes"][0]["line"] - 1]


def test_no_copy_of_a_secret_is_shown(runs, findings):
    assert OLD_SECRET not in runs[1].stdout + runs[1].stderr
    assert NEW_SECRET not in runs[1].stdout + runs[1].stderr
    assert (
        findings["aws_security_group.inline"]["changes"][1]["live"]
        == "login with (sensitive) today"
    )


def test_silence_has_reasons(runs):
    dropped = json.loads(runs[1].stdout)["stacks"][0]["dropped"]
    reasons = {(item["address"], item["path"]): item["reason"] for item in dropped}
    assert (
        reasons["aws_cloudwatch_log_group.ignored", "retention_in_days"] == "under ignore_changes"
    )
    assert "already has" in reasons["aws_cloudwatch_log_group.adopted", "retention_in_days"]
    assert "machine" in reasons["local_file.rendered", ""]
    assert "every plan" in reasons["terraform_data.always", "triggers_replace"]
