output "ci_variables" {
  description = "The variables that the pipelines from `undrift init` read."
  value = {
    AWS_REGION         = aws_s3_bucket.ledger.region
    UNDRIFT_LEDGER     = "s3://${aws_s3_bucket.ledger.bucket}/${local.ledger_key}"
    UNDRIFT_SCAN_ROLE  = aws_iam_role.ci["scan"].arn
    UNDRIFT_GUARD_ROLE = aws_iam_role.ci["guard"].arn
    UNDRIFT_HEAL_ROLE  = aws_iam_role.ci["heal"].arn
  }
}

output "break_glass_role" {
  description = "The ARN of the role for incidents."
  value       = aws_iam_role.break_glass.arn
}

output "scp" {
  description = "The service control policy's text, to create in the management account."
  value       = local.scp
}

output "events_queue" {
  description = "The URL of the queue of write events, if there is one."
  value       = one(aws_sqs_queue.events[*].url)
}
