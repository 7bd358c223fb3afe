"""[[audit]] and [[account]]."""

from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

AuditKind = Literal["cloudtrail", "aws-config", "azure", "gcp"]


class AuditSettings(Struct, frozen=True, kw_only=True):
    kind: AuditKind
    lookback: timedelta = timedelta(days=7)
    """How far back to look when no earlier scan bounds the change."""
    max_pages: Annotated[int, Meta(ge=1)] = 40
    """For one search."""
    deploy_roles: tuple[str, ...] = ()
    """Globs of principals whose changes are deployments, in every account."""
    url: str | None = None
    token_env: str | None = None
    """Azure and Google: a variable with a token, used instead of their credential chains."""
    projects: tuple[str, ...] = ()
    """Google: where to look for a resource whose id names no project."""


class AccountSettings(Struct, frozen=True, kw_only=True):
    id: str
    regions: tuple[str, ...] = ()
    read_role: str | None = None
    heal_role: str | None = None
    deploy_roles: tuple[str, ...] = ()
