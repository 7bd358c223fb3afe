"""[unmanaged]."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from undrift.config.toml_lines import Steps

_SUBSCRIPTION = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_SCOPE = re.compile(r"projects/[a-z0-9][a-z0-9.:-]*|(folders|organizations)/[0-9]+")


class UnmanagedSettings(Struct, frozen=True, kw_only=True):
    regions: tuple[str, ...] = ()
    """Of AWS. Azure and Google list every location in one search."""
    types: tuple[str, ...] = ()
    """Globs."""
    source: Literal["api", "config"] = "api"
    aws: bool | None = None
    azure_subscriptions: tuple[str, ...] = ()
    azure_url: str | None = None
    azure_token_env: str | None = None
    gcp_scopes: tuple[str, ...] = ()
    gcp_url: str | None = None
    gcp_token_env: str | None = None

    def lists_aws(self, has_accounts: bool) -> bool:
        if self.aws is not None:
            return self.aws
        elsewhere = self.azure_subscriptions or self.gcp_scopes
        return bool(has_accounts or self.regions or self.source == "config" or not elsewhere)


def unmanaged_faults(table: UnmanagedSettings | None) -> Iterator[tuple[Steps, str, str]]:
    if table is None:
        return
    for id in table.azure_subscriptions:
        if not _SUBSCRIPTION.fullmatch(id):
            advice = "Give the id that `az account list` shows, not the name."
            yield ("unmanaged", "azure_subscriptions"), f"{id!r} is not a subscription id", advice
    for scope in table.gcp_scopes:
        if not _SCOPE.fullmatch(scope):
            advice = 'Write "projects/ID", "folders/NUMBER" or "organizations/NUMBER".'
            yield ("unmanaged", "gcp_scopes"), f"{scope!r} is not a scope", advice
    if table.aws is False and not (table.azure_subscriptions or table.gcp_scopes):
        advice = "Add azure_subscriptions or gcp_scopes."
        yield ("unmanaged", "aws"), "aws = false leaves nothing to list", advice
