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
    """Of AWS. By default each `[[account]]`'s, or else the credentials' own. Azure and Google list
    every location in one search."""
    types: tuple[str, ...] = ()
    """Only types that match these globs."""
    source: Literal["api", "config"] = "api"
    """`"config"` asks AWS Config for the types that it records, in place of their own services."""
    aws: bool | None = None
    """Whether to list AWS. By default yes, unless only Azure or Google scopes are named."""
    azure_subscriptions: tuple[str, ...] = ()
    """Ids of subscriptions to list through Resource Graph, which has no rows for subnets or
    security rules."""
    azure_url: str | None = None
    """As `url` in `[[audit]]`."""
    azure_token_env: str | None = None
    """As `token_env` in `[[audit]]`."""
    gcp_scopes: tuple[str, ...] = ()
    """`projects/ID`, `folders/N` or `organizations/N`, to list through Cloud Asset Inventory."""
    gcp_url: str | None = None
    """As `url` in `[[audit]]`."""
    gcp_token_env: str | None = None
    """As `token_env` in `[[audit]]`."""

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
