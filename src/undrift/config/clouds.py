"""[[audit]] and [[account]]."""

from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

AuditKind = Literal["cloudtrail", "aws-config", "azure", "gcp"]


class AuditSettings(Struct, frozen=True, kw_only=True):
    kind: AuditKind
    """Which log."""
    lookback: timedelta = timedelta(days=7)
    """How far back to look when no earlier scan bounds the change, up to 89 days. Otherwise the
    search starts 15 minutes before the last scan that agreed."""
    max_pages: Annotated[int, Meta(ge=1)] = 40
    """For one search. A CloudTrail page has 50 events, and two are read a second."""
    deploy_roles: tuple[str, ...] = ()
    """Globs of roles, users, application ids or service accounts whose changes are deployments, in
    every account."""
    url: str | None = None
    """An endpoint in place of the cloud's public one."""
    token_env: str | None = None
    """Azure and Google: the variable with an access token, in place of `UNDRIFT_AZURE_TOKEN` or
    `UNDRIFT_GCP_TOKEN`."""
    projects: tuple[str, ...] = ()
    """Google: where to look for a resource whose id names no project, such as a bucket."""


class AccountSettings(Struct, frozen=True, kw_only=True):
    id: str
    """The account's 12 digits, in quotes."""
    regions: tuple[str, ...] = ()
    """Where the inventory looks, and where CloudTrail is searched for a resource whose region is
    unknown. By default the credentials' own region."""
    reads_per_second: Annotated[float, Meta(ge=0.1, le=100_000)] | None = None
    """In place of the top-level `reads_per_second`."""
    read_role: str | None = None
    """The ARN of the role for audit logs, prices and the inventory. Plans do not use it."""
    heal_role: str | None = None
    """The ARN of the role for a heal's own plan and apply. It must also be able to write state."""
    deploy_roles: tuple[str, ...] = ()
    """Globs of this account's roles and users whose changes are deployments."""
