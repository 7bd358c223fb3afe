terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 6.0"
    }
  }
}

data "aws_caller_identity" "this" {}
data "aws_partition" "this" {}

locals {
  arn     = "arn:${data.aws_partition.this.partition}"
  account = data.aws_caller_identity.this.account_id
  iam     = "${local.arn}:iam::${local.account}"

  # Spelt out, because the roles' own policies name them.
  role_arns = { for role in ["scan", "guard", "heal", "break-glass"] : role => "${local.iam}:role/${var.name}-${role}" }
}
