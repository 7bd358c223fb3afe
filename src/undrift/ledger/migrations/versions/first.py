"""The first format."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, Text

revision = "1"
down_revision = None


def _texts(*names: str, key: bool = False) -> list[Column[str]]:
    return [Column(name, Text, primary_key=key, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table("undrift_meta", *_texts("name", key=True), *_texts("value"))
    op.create_table(
        "undrift_stacks",
        *_texts("name", key=True),
        *_texts("report", "claims", "baseline"),
        Column("scanned_at", Double, nullable=False),
        Column("succeeded_at", Double),
    )
    op.create_table(
        "undrift_scans",
        Column("number", Integer, primary_key=True),
        *_texts("stack", "status", "commit"),
        Column("at", Double, nullable=False, index=True),
        Column("seconds", Double, nullable=False),
        Column("findings", Integer, nullable=False),
    )
    op.create_table(
        "undrift_days",
        *_texts("day", "stack", key=True),
        Column("drifted", Boolean, nullable=False),
    )
    op.create_table(
        "undrift_findings",
        *_texts("id", key=True),
        *_texts("stack", "status", "kind", "category", "words", "document", "marks"),
        Column("rank", Integer, nullable=False),
        Column("first_seen", Double, nullable=False),
        Column("closed_at", Double),
    )
    op.create_index("undrift_findings_by_stack", "undrift_findings", ["stack"])
    op.create_index("undrift_findings_by_status_and_stack", "undrift_findings", ["status", "stack"])
    op.create_index("undrift_findings_by_end", "undrift_findings", ["closed_at", "first_seen"])
    op.create_index("undrift_findings_by_status", "undrift_findings", ["status", "rank", "id"])
    op.create_table("undrift_controls", *_texts("kind", "name", key=True), *_texts("document"))
    op.create_table(
        "undrift_audit",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False, index=True),
        *_texts("event", "finding", "document", "hash"),
    )
    op.create_index("undrift_audit_by_finding", "undrift_audit", ["finding"])
