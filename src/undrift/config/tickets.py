"""[tickets]: where people record a hot-fix."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class TicketSettings(Struct, frozen=True, kw_only=True):
    kind: Literal["forge", "jira"] = "forge"
    """Issues on the `[forge]`, or Jira Cloud."""
    label: Annotated[str, Meta(min_length=1)] = "break-glass"
    """Only tickets with this label count."""
    url: str | None = None
    """Jira: the site's address."""
    project: str | None = None
    """Jira: one project's key. By default every project."""
    email_env: str = "JIRA_EMAIL"
    """Jira: the variable with the login's email address."""
    token_env: str = "JIRA_API_TOKEN"
    """Jira: the variable with its API token."""
