"""Category, severity and a summary in plain words. Summaries are made from masked values."""

import json
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from undrift.drift.firewall import Opening, openings
from undrift.drift.knowledge import among, covers, matches
from undrift.drift.knowledge.tables import Type
from undrift.drift.policies import Grant, beyond, grants
from undrift.drift.values import LABEL_MAPS, Steps, document, dotted, leaves, listed, shape
from undrift.drift.verdicts import Judged
from undrift.model.report import MASK, Category, Severity, worst
from undrift.model.text import shorten

NOT_APPLIED = "not applied yet: "
_SEVERITY: dict[Category, Severity] = {
    "security": "high",
    "financial": "medium",
    "structural": "medium",
    "other": "low",
}
_WEB = ("tcp 80", "tcp 443", "udp 443", "icmp", "icmpv6")
_ESCALATING = ("*", "*:*", "iam:*", "sts:*")


class Description(Struct, frozen=True):
    category: Category
    severity: Severity
    summary: str


def is_tag(steps: Steps) -> bool:
    return not LABEL_MAPS.isdisjoint(steps[:3]) and "spec" not in steps


def brief(value: Any, limit: int = 60) -> str:
    text = value if isinstance(value, str) else json.dumps(compact(value), ensure_ascii=False)
    text = " ".join(text.split()) or '""'
    return shorten(text, limit)


def compact(value: Any) -> Any:
    """A block without its empty fields."""
    if isinstance(value, dict):
        return {k: compact(v) for k, v in value.items() if v not in (None, "", [], {})}
    return [compact(item) for item in value] if isinstance(value, list) else value


def several(items: Iterable[str], separator: str = ", ", most: int = 3) -> str:
    unique = list(dict.fromkeys(items))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return separator.join(unique[:most]) + more


def describe(facts: Type, change: Judged, whole: tuple[Any, Any], *, secret: bool) -> Description:
    """`whole` is the masked resource before and after, for a type that is itself one rule."""
    path = shape(change.steps)
    category = _category(facts, change.steps)
    if change.verdict == "unapplied":
        edit = _plainly(facts, change, change.live, change.declared, named=True)
        return Description(category, "low", NOT_APPLIED + edit)

    old, new = change.recorded, change.live
    stray = change.verdict == "unenforced" and change.member and new is not None
    if stray:
        old = None
    found = (
        _firewall(facts, change.steps, (old, new), whole)
        or _danger(facts, change, new)
        or _policy(facts, change, old, new)
    )
    if found is None:
        watch = next((w for w in facts.watch if w.says and covers(w.attribute, path)), None)
        if secret and not is_tag(change.steps):
            category = "security"
        # "m5.xlarge → m5.8xlarge" needs no attribute name; "4 → 12" does.
        named = not (category == "financial" and isinstance(new, str) and new[:1].isalpha())
        summary = watch.says if watch else _plainly(facts, change, old, new, named=named)
        severity = worst(_SEVERITY[category], "high" if watch else "low")
        found = Description(category, severity, summary)
    if change.verdict == "conflict":
        summary = f"{found.summary}, while the code has {brief(change.declared, 30)}"
        return Description(found.category, worst(found.severity, "medium"), summary)
    if stray and change.recorded is not None:
        return Description(found.category, found.severity, f"{found.summary} (in no known stack)")
    return found


def _category(facts: Type, steps: Steps) -> Category:
    path = shape(steps)
    if among(facts.security, path) or steps[0] in facts.firewall:
        return "security"
    if among(facts.financial, path):
        return "financial"
    if among(facts.structural, path):
        return "structural"
    return "other" if is_tag(steps) or steps[-1] == "description" else facts.category


def _member_name(facts: Type, change: Judged, member: Any) -> str:
    mirror = facts.mirror.get(str(change.steps[0]))
    if isinstance(member, dict):
        fields = (mirror and mirror.key) or facts.keys.get(shape(change.steps)) or ("name",)
        member = " ".join(brief(member[name]) for name in fields if member.get(name)) or member
    return f"{mirror.noun if mirror else dotted(change.steps)} {brief(member)}"


def _plainly(facts: Type, change: Judged, old: Any, new: Any, *, named: bool) -> str:
    path = dotted(change.steps)
    if change.member:
        verb = "adds" if old is None else "removes" if new is None else "changes"
        return f"{verb} {_member_name(facts, change, old if new is None else new)}"
    if new in (None, ""):
        return f"removes {path}" if new is None or old else f"adds {path}"
    if old in (None, ""):
        return f"sets {path}" if new == MASK else f"sets {path} to {brief(new)}"
    if MASK in (old, new) or brief(old) == brief(new) or document(new) is not None:
        return f"changes {path}"
    return f"{f'{path}: ' * named}{brief(old)} → {brief(new)}"


def _danger(facts: Type, change: Judged, new: Any) -> Description | None:
    values = list(leaves(new, change.steps))
    for danger in facts.danger:
        if any(shape(at) == danger.attribute and matches(danger.value, v) for at, v in values):
            return Description("security", danger.severity, danger.says)
    return None


def _firewall(
    facts: Type, steps: Steps, sides: tuple[Any, Any], whole: tuple[Any, Any]
) -> Description | None:
    name = str(steps[0])
    if name in facts.firewall:
        outbound = name == "egress"
        if len(steps) > 1:
            sides = (whole[0].get(name), whole[1].get(name))
    elif "" in facts.firewall and not is_tag(steps) and name != "description":
        outbound, name, sides = bool(whole[1].get("outbound")), "", whole
    else:
        return None
    before, after = (openings(facts.firewall[name], side, outbound=outbound) for side in sides)
    return describe_openings(before, after)


def describe_openings(before: set[Opening], after: set[Opening]) -> Description | None:
    added, removed = after - before, before - after
    # A rule that is only trimmed shows as one removed and one added.
    added = {o for o in added if not any(old.includes(o) for old in removed)}
    removed = {o for o in removed if not any(new.includes(o) for new in after - before)}
    wider = [o for o in added if o.allow] + [o for o in removed if not o.allow]
    if wider:
        wider.sort(key=lambda o: (_exposure(o) != "critical", not o.to_the_world, o))
        words = (
            f"{'opens' if o.allow else 'stops blocking'} {'' if o.inbound else 'outbound '}"
            f"{o.traffic} {'from' if o.inbound and not o.allow else 'to'} {o.peer}"
            for o in wider
        )
        return Description("security", _exposure(wider[0]), several(words, most=2))
    if narrower := sorted(added | removed):
        words = (
            f"{'closes' if o.allow else 'blocks'} {'' if o.inbound else 'outbound '}"
            f"{o.traffic} {'from' if o.inbound else 'to'} {o.peer}"
            for o in narrower
        )
        return Description("security", "medium", several(words, most=2))
    return None


def _exposure(opening: Opening) -> Severity:
    exposed = opening.inbound and opening.to_the_world and opening.traffic not in _WEB
    return "critical" if exposed else "high"


def _grants(value: Any) -> dict[tuple[object, ...], Grant]:
    found = (grant for _, leaf in leaves(value) for grant in grants(document(leaf)))
    return {grant.identity: grant for grant in found}


def _policy(facts: Type, change: Judged, old: Any, new: Any) -> Description | None:
    before, after = _grants(old), _grants(new)
    added = [grant for key, grant in after.items() if key not in before]
    removed = [grant for key, grant in before.items() if key not in after]
    # A statement that is only trimmed shows as one removed and one added.
    added, removed = beyond(added, removed), beyond(removed, added)
    severity: Severity
    if wider := [grant for grant in added if grant.allow]:
        critical = [grant for grant in wider if _is_critical(grant)]
        verb, shown, severity = "grants", critical or wider, "critical" if critical else "high"
    elif shown := [grant for grant in removed if not grant.allow]:
        verb, severity = "no longer denies", "high"
    elif shown := added or removed:
        verb, severity = "denies" if added else "no longer grants", "medium"
    else:
        return None
    parts = [verb, several(grant.action for grant in shown)]
    if resources := several((grant.resource for grant in shown if grant.resource), most=1):
        parts += ["on", resources]
    if principals := [grant.principal for grant in shown if grant.principal]:
        parts += ["to", several(("anyone" if p == "*" else p for p in principals), most=1)]
    if change.member:
        parts += ["through", _member_name(facts, change, (listed(new) or [old])[0])]
    return Description("security", severity, " ".join(parts))


def _is_critical(grant: Grant) -> bool:
    action = grant.action.lower()
    everything = action in _ESCALATING or action.startswith("all but")
    public = grant.principal == "*" and not grant.condition
    return public or (everything and grant.resource == "*")
