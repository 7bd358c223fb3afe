"""The repository that is measured: AWS stacks of ten resources each, some of them drifted."""

from concurrent.futures import ThreadPoolExecutor

from lab.sandbox import Sandbox

LOCK_FILE = ".terraform.lock.hcl"
STACK = """
terraform {
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

provider "aws" {
  region = "eu-west-1"
}

resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Name = "NAME" }
}

resource "aws_subnet" "app" {
  count      = 2
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.${count.index}.0/24"
}

resource "aws_security_group" "app" {
  name   = "NAME"
  vpc_id = aws_vpc.main.id

  ingress {
    from_port   = 443
    to_port     = 443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_iam_role" "app" {
  name = "NAME"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}

resource "aws_cloudwatch_log_group" "app" {
  name              = "NAME"
  retention_in_days = 30
}

resource "aws_ssm_parameter" "setting" {
  count = 2
  name  = "/NAME/setting-${count.index}"
  type  = "String"
  value = "on"
}

resource "aws_sns_topic" "alerts" {
  name = "NAME"
}

resource "aws_ecr_repository" "app" {
  name = "NAME"
}
"""


def build(sandbox: Sandbox, *, stacks: int, drifted: int) -> list[str]:
    """Apply the stacks, change the first few behind their backs, and return their paths."""
    names = [f"service-{number:02}" for number in range(stacks)]
    paths = [f"stacks/{name}" for name in names]
    sandbox.write({f"stacks/{name}/main.tf": STACK.replace("NAME", name) for name in names})
    sandbox.engine(paths[0], "init", env={"TF_DATA_DIR": str(sandbox.root / ".git/first-init")})
    lock = (sandbox.root / paths[0] / LOCK_FILE).read_text()
    sandbox.write({f"{path}/{LOCK_FILE}": lock for path in paths})
    sandbox.apply(paths[0])
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(sandbox.apply, paths[1:]))
    sandbox.commit()
    logs = sandbox.emulator.client("logs")
    for name in names[:drifted]:
        logs.put_retention_policy(logGroupName=name, retentionInDays=1)
    return paths
