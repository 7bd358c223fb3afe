# The way to change something by hand in an incident, for an hour at a time.

resource "aws_iam_role" "break_glass" {
  name                 = "${var.name}-break-glass"
  max_session_duration = 3600

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:SetSourceIdentity"]
      Principal = { AWS = "${local.iam}:root" }
      Condition = merge(
        { ArnLike = { "aws:PrincipalArn" = var.break_glass.principals } },
        var.break_glass.require_mfa ? { Bool = { "aws:MultiFactorAuthPresent" = "true" } } : {},
        var.break_glass.until == null ? {} : { DateLessThan = { "aws:CurrentTime" = var.break_glass.until } },
      )
    }]
  })
}

resource "aws_iam_role_policy_attachment" "break_glass" {
  role       = aws_iam_role.break_glass.name
  policy_arn = startswith(var.break_glass.policy, "arn:") ? var.break_glass.policy : "${local.arn}:iam::aws:policy/${var.break_glass.policy}"
}

resource "aws_iam_role_policy" "break_glass" {
  name = "limits"
  role = aws_iam_role.break_glass.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = concat(
      [
        { Sid = "KeepTheTrail", Effect = "Deny", Action = ["cloudtrail:StopLogging", "cloudtrail:DeleteTrail", "cloudtrail:UpdateTrail", "cloudtrail:PutEventSelectors"], Resource = "*" },
        { Sid = "KeepTheLedger", Effect = "Deny", Action = ["s3:Put*", "s3:Delete*"], Resource = [aws_s3_bucket.ledger.arn, local.ledger_object] },
      ],
      # The trust policy stops new sessions. This ends those that are open.
      [for until in compact([var.break_glass.until]) :
        { Sid = "Expire", Effect = "Deny", Action = "*", Resource = "*", Condition = { DateGreaterThan = { "aws:CurrentTime" = until } } }
      ],
    )
  })
}
