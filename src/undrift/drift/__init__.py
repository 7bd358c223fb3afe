"""Pure judging: plan → normalise → compare → classify → redact."""
