"""[tickets]: where people record a hot-fix."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class TicketSettings(Struct, frozen=True, kw_only=True):
    kind: Literal["forge", "jira"] = "forge"
    label: Annotated[str, Meta(min_length=1)] = "break-glass"
    url: str | None = None
    """Jira's site. This and what follows are for Jira only."""
    project: str | None = None
    email_env: str = "JIRA_EMAIL"
    token_env: str = "JIRA_API_TOKEN"
