"""What exists in a cloud, whoever made it."""

from typing import Any

from msgspec import Struct


class CloudResource(Struct, frozen=True, kw_only=True):
    type: str
    """Terraform's type where it is known, else the cloud's own name for it."""
    id: str
    """The id that Terraform would import."""
    account: str
    """With its cloud: "aws:111122223333", "azure:SUBSCRIPTION", "gcp:PROJECT"."""
    region: str | None = None
    state_id: str | None = None
    """The id that state holds, where that is another."""
    aliases: tuple[str, ...] = ()
    """Other names that are its alone and that state may hold, such as its ARN."""
    tags: dict[str, str] = {}
    attributes: dict[str, Any] = {}
    """A few, under Terraform's names, that tell it from others: name, cidr_block, vpc_id."""
    parents: tuple[str, ...] = ()
    """Ids or ARNs of what made it or holds it inline. It is managed if one of them is."""
    default: bool = False
    """The cloud's own, such as a default VPC or a service-linked role."""


class Gap(Struct, frozen=True, kw_only=True):
    """Something that could not be looked at."""

    where: str
    what: str
    reason: str


class Listing(Struct, frozen=True, kw_only=True):
    resources: tuple[CloudResource, ...] = ()
    complete: frozenset[tuple[str, str | None, str]] = frozenset()
    """(account, region, type) that were listed to the end. "*" is every region, or every type."""
    gaps: tuple[Gap, ...] = ()
