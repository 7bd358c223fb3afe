"""Finds a plan's secrets by mark, by name and by value, and masks every copy."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any
from urllib.parse import quote

from undrift.drift.knowledge import Knowledge, among
from undrift.drift.plan import Plan, Resource
from undrift.drift.values import UNKNOWN, Steps, document, leaves, shape
from undrift.model.report import MASK

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = re.compile(
    r"passw(or)?d|passphrase|\b(pwd|pass|psk|dsn|secret|token|credentials?|apikey|authorization)\b"
    r"|\b(private|api|access|auth|shared|preshared|master|license|signing|account) key\b"
    r"|\bconnection string\b|\bwebhook url\b"
)
# A last word that makes a name describe a secret, not hold one.
_ABOUT = frozenset(
    "id ids arn arns name names type length policy enabled version validity ttl file path mode "  # noqa: SIM905
    "status units endpoint method methods required source prefix ref age format algorithm".split()
)
_SELF_EVIDENT = re.compile(
    r"(?<=://)[^/\s:@]*:[^/\s@]+(?=@)"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    re.DOTALL,
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.!@#$%^&*~-]{12,}")
_PUBLIC = re.compile(r"[a-z]+-[0-9a-f]{8,17}|[a-z]{2}(-[a-z]+)+-\d[a-z]?")
_MEANINGLESS = frozenset({"", "true", "false", "null"})


@cache
def secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(words) and words[-1] not in _ABOUT and bool(_SECRET.search(" ".join(words)))


def _own_name(steps: Steps) -> str:
    return next((step for step in reversed(steps) if isinstance(step, str)), "")


def _pair_name(value: dict[str, Any]) -> str:
    """The name in a {name, value} pair, the form of settings lists and container variables."""
    name = value.get("name") or value.get("key") or value.get("Name")
    return name if isinstance(name, str) and ("value" in value or "Value" in value) else ""


def _named_secrets(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        pair = _pair_name(value)
        for key, item in value.items():
            own = name if key == "constant_value" else key
            yield from _named_secrets(item, pair if pair and key.lower() == "value" else own)
    elif isinstance(value, list):
        for item in value:
            yield from _named_secrets(item, "" if name == "references" else name)
    elif isinstance(value, str) and value:
        if secret_name(name) and not value.startswith("arn:"):
            yield value
        yield from _named_secrets(document(value))


def _texts(value: Any) -> Iterator[str]:
    for _, leaf in leaves(value):
        if isinstance(leaf, str) or (type(leaf) is int and leaf > 999):
            yield str(leaf)
            yield from filter(_looks_random, _texts(document(leaf)))


def _looks_random(text: str) -> bool:
    return bool(_RANDOM.fullmatch(text)) and not _PUBLIC.fullmatch(text)


class Copies:
    """Masks known secret values wherever they appear in a text."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._exact = {text for secret in secrets for text in (secret, secret.strip())}
        self._exact -= _MEANINGLESS
        forms = {form for secret in self._exact if len(secret) >= 4 for form in _forms(secret)}
        self._forms = sorted(forms, key=len, reverse=True)

    def mask(self, text: str) -> str:
        if text in self._exact:
            return MASK
        pieces = [text]
        for form in (form for form in self._forms if form in text):
            # A short secret inside a longer word is chance, and masking it would give it away.
            edge = r"(?<![^\W_]){}(?![^\W_])" if len(form) < 7 else "{}"
            pattern = re.compile(edge.format(re.escape(form)))
            pieces = [part for piece in pieces for part in pattern.split(piece)]
        masked = _SELF_EVIDENT.sub(MASK, MASK.join(pieces))
        return MASK if self._encodes_a_secret(masked) else masked

    def _encodes_a_secret(self, text: str) -> bool:
        if len(text) < 12 or len(text) % 4:
            return False
        try:
            decoded = base64.b64decode(text, validate=True).decode()
        except ValueError:
            return False
        return any(form in decoded for form in self._forms)


def _forms(secret: str) -> set[str]:
    encoded = secret.encode(errors="replace")
    escaped = json.dumps(secret)[1:-1]
    # Go's JSON encoder, and so jsonencode(), also escapes these three.
    go_escaped = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", escaped)
    lines = (line.strip() for line in secret.splitlines())
    return {
        secret,
        escaped,
        go_escaped,
        quote(encoded, safe=""),
        base64.b64encode(encoded).decode(),
        *filter(_looks_random, lines),
    }


class Secrets:
    def __init__(self, plan: Plan, knowledge: Knowledge, reveal: Iterable[str] = ()) -> None:
        self._plan, self._knowledge = plan, knowledge
        self._reveal = tuple(pattern.lower() for pattern in reveal)

    @cached_property
    def copies(self) -> Copies:
        return Copies(self._values())

    def masked(self, resource: Resource, steps: Steps, value: Any, name: str = "") -> Any:
        """A value as it may be shown."""
        if value is None or value is UNKNOWN:
            return value and UNKNOWN.value
        if isinstance(value, dict):
            pair = _pair_name(value)
            return {
                self.copies.mask(key): self.masked(
                    resource, (*steps, key), item, pair if key.lower() == "value" else ""
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.masked(resource, (*steps, i), item) for i, item in enumerate(value)]
        if value != "" and self._hidden(resource, steps, value, name):
            return MASK
        if (parsed := document(value)) is not None:
            shown = self.masked(resource, steps, parsed)
            value = value if shown == parsed else json.dumps(shown, ensure_ascii=False)
        if isinstance(value, str):
            return self.copies.mask(value)
        return MASK if type(value) is int and value > 999 and self._copied(value) else value

    def is_credential(self, resource: Resource, steps: Steps) -> bool:
        """Secret for certain, as opposed to masked because it often holds one."""
        return self._marked(resource, steps) or secret_name(_own_name(steps))

    def _copied(self, number: int) -> bool:
        return self.copies.mask(str(number)) == MASK

    def _hidden(self, resource: Resource, steps: Steps, value: Any, name: str) -> bool:
        if self._marked(resource, steps):
            return True
        name = name or _own_name(steps)
        named = isinstance(value, str) and secret_name(name) and not value.startswith("arn:")
        return (named or self._by_default(resource, steps)) and not self._revealed(steps, name)

    def _marked(self, resource: Resource, steps: Steps) -> bool:
        return "" in resource.marked or among(resource.marked, shape(steps))

    def _by_default(self, resource: Resource, steps: Steps) -> bool:
        path = shape(steps)
        return (
            among(self._knowledge.type(resource.type).secret, path)
            or not set(self._knowledge.provider(resource.type).secret).isdisjoint(steps)
            # Container variables, inside JSON documents too.
            or f".{path}".endswith((".environment.value", ".env.value"))
        )

    def _revealed(self, steps: Steps, name: str) -> bool:
        names = (name.lower(), shape(steps).lower())
        return any(fnmatchcase(each, pattern) for pattern in self._reveal for each in names)

    def _values(self) -> Iterator[str]:
        plan = self._plan
        for resource in (*plan.resources.values(), *plan.data.values()):
            sides = [resource.live]
            sides += (side for side in (resource.recorded, resource.declared) if side != sides[0])
            for side in sides:
                yield from self._in_resource(resource, side or {})
        declared = plan.configuration.get("root_module", {}).get("variables", {})
        for name, value in plan.variables.items():
            if declared.get(name, {}).get("sensitive"):
                yield from _texts(value)
        for output in plan.outputs.values():
            if output.sensitive:
                yield from _texts(list(output.values))
        yield from _named_secrets(plan.variables)
        yield from _named_secrets(plan.configuration.get("provider_config"))

    def _in_resource(self, resource: Resource, values: dict[str, Any]) -> Iterator[str]:
        named = set(_named_secrets(values))
        for steps, leaf in leaves(values):
            if not leaf or leaf is True:
                continue
            if resource.marked and self._marked(resource, steps):
                yield from _texts(leaf)
            elif isinstance(leaf, str) and self._revealed(steps, _own_name(steps)):
                named.discard(leaf)
            # STAGE=prod is masked where it stands, but "prod" is not hunted through the report.
            elif (
                isinstance(leaf, str) and _looks_random(leaf) and self._by_default(resource, steps)
            ):
                yield leaf
        yield from named
