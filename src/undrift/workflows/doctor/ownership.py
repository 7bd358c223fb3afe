"""One object in the state of two stacks, where each apply undoes the other's."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from undrift.drift.place import place_of
from undrift.drift.state import State
from undrift.model.address import Address
from undrift.model.diagnosis import Check, ok, problem
from undrift.model.text import count
from undrift.workflows.doctor.code import listed

_GENERATED = re.compile(r"[a-z-]+-[0-9a-f]{17}")
# Their ids are labels, or names that are unique only within a parent.
_NO_IDENTITY = re.compile(
    r"aws_(acm_certificate_validation|(app)?autoscaling_(?!group$).*|s3_(bucket_)?object(_copy)?|"
    r"cloudwatch_log_(stream|metric_filter)|iam_(policy_attachment|group_membership)|"
    r"lambda_(permission|invocation))"
)


def check_ownership(states: Mapping[str, State]) -> Iterator[Check]:
    owners: dict[tuple[object, ...], dict[str, str]] = {}
    for stack, state in states.items():
        for identity, address in _identities(state):
            owners.setdefault(identity, {})[stack] = address
    shared: dict[tuple[str, str], list[str]] = {}
    for held in owners.values():
        for a, b in combinations(held, 2):
            shared.setdefault((a, b), []).append(f"{a}:{held[a]} is {b}:{held[b]}")
    for (a, b), lines in shared.items():
        yield problem(
            "ownership",
            f"{a} and {b} both manage {count(len(lines), 'object')}",
            "Keep each in one stack. In the other, delete its block and run: state rm ADDRESS",
            listed(lines),
        )
    if len(states) > 1 and not shared:
        yield ok("ownership", f"the {len(states)} stacks that were read share no object")


def _identities(state: State) -> Iterator[tuple[tuple[object, ...], str]]:
    objects = {name: each.get("attributes") or {} for name, each in state.instances()}
    places = [place_of(values) for values in objects.values()]
    accounts = {place.account for place in places if place.account}
    regions = {place.region for place in places if place.region}
    for address, values in objects.items():
        kind, id = Address.parse(address).type, values.get("id")
        if not id or not isinstance(id, str):
            continue
        # Other providers' ids need not say which server or cluster they are in.
        if kind.startswith("azurerm_") or (kind.startswith("google_") and "projects/" in id):
            yield (kind, id.lower()), address
        elif not kind.startswith("aws_") or _NO_IDENTITY.fullmatch(kind):
            continue
        elif _GENERATED.fullmatch(id) or kind.startswith("aws_s3_bucket"):
            yield (kind, id), address
        elif values.get("arn"):
            yield (kind, id, str(values["arn"])), address
        elif len(accounts) == 1:
            region = place_of(values).region
            within = () if kind.startswith("aws_iam_") else [region] if region else sorted(regions)
            if len(within) <= 1:
                yield (kind, id, *accounts, *within), address
