# No condition key reliably tells the console from the CLI, so this goes by who is calling.

locals {
  scp = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Sid    = "PeopleChangeInfrastructureThroughCode"
      Effect = "Deny"
      Action = concat(
        [for verb in ["Associate", "Attach", "Authorize", "Create", "Delete", "Detach", "Disassociate", "Modify", "Replace", "Revoke", "Run", "Terminate", "Update"] : "ec2:${verb}*"],
        [for verb in ["Add", "Attach", "Create", "Delete", "Detach", "Put", "Remove", "Update"] : "iam:${verb}*"],
        [for pair in setproduct(["autoscaling", "ecs", "eks", "lambda"], ["Create", "Delete", "Update"]) : "${pair[0]}:${pair[1]}*"],
        [for pair in setproduct(["elasticache", "elasticloadbalancing", "rds"], ["Create", "Delete", "Modify"]) : "${pair[0]}:${pair[1]}*"],
        ["autoscaling:SetDesiredCapacity", "dynamodb:CreateTable", "dynamodb:DeleteTable", "dynamodb:UpdateTable"],
        ["kms:PutKeyPolicy", "kms:ScheduleKeyDeletion", "route53:Change*", "s3:CreateBucket", "s3:DeleteBucket*", "s3:PutBucket*"],
      )
      Resource = "*"
      Condition = {
        ArnLike    = { "aws:PrincipalArn" = var.scp_people }
        ArnNotLike = { "aws:PrincipalArn" = concat(["${local.arn}:iam::*:role/${var.name}-break-glass"], var.scp_exempt) }
      }
    }]
  })
}

resource "aws_organizations_policy" "no_manual_writes" {
  count = var.scp_targets == null ? 0 : 1

  name        = "${var.name}-no-manual-writes"
  description = "People change infrastructure through code, or through the break-glass role."
  content     = local.scp
}

resource "aws_organizations_policy_attachment" "no_manual_writes" {
  for_each = toset(var.scp_targets == null ? [] : var.scp_targets)

  policy_id = aws_organizations_policy.no_manual_writes[0].id
  target_id = each.value
}
