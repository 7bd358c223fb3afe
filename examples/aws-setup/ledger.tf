locals {
  ledger_key = "ledger.db"
}

resource "aws_s3_bucket" "ledger" {
  bucket = coalesce(var.ledger_bucket, "${var.name}-ledger-${local.account}")
}

resource "aws_s3_bucket_public_access_block" "ledger" {
  bucket                  = aws_s3_bucket.ledger.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_versioning" "ledger" {
  bucket = aws_s3_bucket.ledger.id

  versioning_configuration {
    status = "Enabled"
  }
}

# Each transaction saves a whole new version.
resource "aws_s3_bucket_lifecycle_configuration" "ledger" {
  count = var.ledger_history_days == null ? 0 : 1

  bucket = aws_s3_bucket_versioning.ledger.bucket

  rule {
    id     = "earlier-versions"
    status = "Enabled"

    filter {}

    noncurrent_version_expiration {
      noncurrent_days = var.ledger_history_days
    }
  }
}
