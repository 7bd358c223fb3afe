"""Whether something in the cloud is managed, and what may have replaced a deleted resource."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from undrift.drift.mirrors import Claims, id_token
from undrift.drift.plan import Resource
from undrift.model.inventory import CloudResource

Standing = Literal["managed", "unmanaged", "default", "child"]

_SAME_TYPE = re.compile(r"^aws_(?:default_|(?=a?lb(?:_|$))a?)")
_OWNERS = {
    "aws:cloudformation:stack-name": "CloudFormation stack {}",
    "elbv2.k8s.aws/cluster": "Kubernetes cluster {}",
    "eks:cluster-name": "Kubernetes cluster {}",
    "aws:eks:cluster-name": "Kubernetes cluster {}",
    "KubernetesCluster": "Kubernetes cluster {}",
    "aks-managed-cluster-name": "Kubernetes cluster {}",
    "goog-k8s-cluster-name": "Kubernetes cluster {}",
}
_TELLING = ("name", "cidr_block", "identifier", "function_name")


def _family(type_name: str) -> str:
    """aws_default_vpc is an aws_vpc, and aws_alb an aws_lb."""
    return _SAME_TYPE.sub("aws_", type_name)


def _google_tail(name: str) -> str:
    """Google writes one resource as a URL, as a full name and as a relative one."""
    at = name.find("projects/")
    return name[at:] if at > 0 and "googleapis.com" in name else name


class Managed:
    """Every object that some state holds."""

    def __init__(self, resources: Iterable[Resource]) -> None:
        self._typed: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
        self._names: set[str] = set()
        for resource in resources:
            values = resource.known
            for name in ("id", "arn", "self_link", "security_group_rule_id", "resource_manager_id"):
                if isinstance(value := values.get(name), str) and value:
                    self._typed.setdefault((_family(resource.type), value), []).append(values)
                    self._names.add(_google_tail(value).lower())
            if resource.type == "google_storage_bucket":
                self._names.add(f"//storage.googleapis.com/{values.get('name')}")

    def holds(self, item: CloudResource) -> bool:
        if any(_google_tail(name).lower() in self._names for name in item.aliases):
            return True
        if not item.account.startswith("aws:"):
            return _google_tail(item.id).lower() in self._names
        # A name is unique only within its account and region.
        return any(
            values.get("region") in (None, "", item.region or values.get("region"))
            and re.sub(
                r"^arn:[^:]*:[^:]*:[^:]*:(\d{12}):.*|.*", r"\1", str(values.get("arn")), count=1
            )
            in ("", item.account[4:])
            for values in self._typed.get((_family(item.type), item.state_id or item.id), ())
        )

    def standing(self, item: CloudResource) -> Standing:
        if self.holds(item):
            return "managed"
        if item.default:
            return "default"
        parents = (_google_tail(parent).lower() for parent in item.parents)
        return "child" if not self._names.isdisjoint(parents) else "unmanaged"


def standings(
    items: Iterable[CloudResource], managed: Managed
) -> list[tuple[CloudResource, Standing]]:
    """A child's children are children too: the volume of an autoscaling group's instance."""
    found = [(item, managed.standing(item)) for item in items]
    while True:
        children = {n for item, is_ in found if is_ == "child" for n in (item.id, *item.aliases)}
        more = [is_ == "unmanaged" and not children.isdisjoint(item.parents) for item, is_ in found]
        if not any(more):
            return found
        found = [
            (item, "child" if child else is_)
            for (item, is_), child in zip(found, more, strict=True)
        ]


def owner(item: CloudResource) -> str | None:
    for key, value in item.tags.items():
        if key in _OWNERS:
            return _OWNERS[key].format(value)
        if key.startswith("kubernetes.io/cluster/") and value == "owned":
            return f"Kubernetes cluster {key.rpartition('/')[2]}"
    return None


def _resembles(old: Mapping[str, Any], item: CloudResource) -> bool:
    if "vpc_id" in item.attributes and old.get("vpc_id") not in (None, item.attributes["vpc_id"]):
        return False
    tags = old.get("tags_all") or old.get("tags") or {}
    own = {key: value for key, value in item.tags.items() if not key.startswith("aws:")}
    return (
        any(old.get(name) and old[name] == item.attributes.get(name) for name in _TELLING)
        or bool(tags.get("Name") and tags["Name"] == own.get("Name"))
        # Tags that every resource inherits say nothing about this one.
        or bool(old.get("tags") and tags == own)
    )


def replacements(
    old: Resource, listed: Iterable[CloudResource], claims: Claims
) -> Iterator[CloudResource]:
    for item in listed:
        id = item.state_id or item.id
        free = not item.default and id_token(id) not in claims and id != old.known.get("id")
        if free and item.type == _family(old.type) and _resembles(old.known, item):
            yield item


def same_link(values: Mapping[str, Any], item: CloudResource) -> bool:
    """For a resource that only joins others, as a route table association does."""
    ends = {
        name: value for name, value in item.attributes.items() if name.endswith("_id") and value
    }
    return len(ends) > 1 and all(values.get(name) == value for name, value in ends.items())
