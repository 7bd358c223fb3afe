"""Finds a plan's secrets by mark, by name and by value, and masks every copy."""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any
from urllib.parse import quote, quote_plus

from undrift.drift.knowledge import Knowledge, among
from undrift.drift.plan import Plan, Resource
from undrift.drift.values import UNKNOWN, Steps, at, document, leaves, shape
from undrift.model.report import MASK

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = re.compile(
    r"passw(or)?d|passphrase|(secret|token)\b"
    r"|\b(pwd?|(db)?pass|psk|dsn|secrets|credentials?|authorization)\b"
    r"|\b(private|api|access|auth|shared|preshared|master|license|signing|account|secret) ?keys?\b"
    r"|\b(api|access|auth) tokens\b|\bconnection strings?\b|\bwebhook url\b"
)
# A last word that makes a name describe a secret, not hold one.
_ABOUT = frozenset(
    "id ids arn arns name names type length policy enabled version validity ttl file path mode "  # noqa: SIM905
    "status units endpoint method methods required source prefix ref age format algorithm".split()
)
_SELF_EVIDENT = re.compile(
    r"(?<=://)[^/\s:@]*:[^/\s]+(?=@)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    re.DOTALL,
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.!@#$%^&*~-]{12,}")
_PUBLIC = re.compile(r"[a-z]+-[0-9a-f]{8,17}|[a-z]{2}(-[a-z]+)+-\d[a-z]?")
# Masking copies of these would hide nothing, and would blind the rules that judge severity.
_MEANINGLESS = frozenset(
    {"", "true", "false", "null", "*", "-1", "tcp", "udp", "0.0.0.0/0", "::/0"}
)
# What `authorization` holds when it names a method.
_METHODS = frozenset({"NONE", "CUSTOM", "AWS_IAM", "COGNITO_USER_POOLS"})
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}={0,2}")
_VARIABLES = (".environment.value", ".env.value", ".environmentvariables.value")
_MOST_UNZIPPED = 1 << 20
# NAME=value, as in a query, a connection string or a script; and a line of YAML.
_SETTING = re.compile(r"(?<![\w.-])([\w.-]+) ?= ?|^[ \t-]*([\w.-]+):[ \t]+", re.MULTILINE)
_WORD_VALUE = re.compile(r""""[^"]*"|'[^']*'|[^\s;&]+""")
_LINE_VALUE = re.compile(r"[|>][+-]?\n(?s:.*)|.+")
_PAIR_VALUE = re.compile(r"(.*?)values?", re.IGNORECASE)


@cache
def secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return bool(words) and words[-1] not in _ABOUT and bool(_SECRET.search(" ".join(words)))


def _own_name(steps: Steps) -> str:
    return next((step for step in reversed(steps) if isinstance(step, str)), "")


def _pair_name(block: dict[str, Any], key: str) -> str:
    """The name beside a value, as in {name, value} or {ParameterKey, ParameterValue}."""
    if not (found := _PAIR_VALUE.fullmatch(key)):
        return ""
    labels = [found[1].lower() + word for word in ("name", "key")]
    names = (item for label in labels for k, item in block.items() if k.lower() == label)
    return next((name for name in names if name and isinstance(name, str)), "")


def _holds_secret(name: str, value: Any) -> bool:
    if isinstance(value, str):
        return secret_name(name) and not value.startswith("arn:") and value not in _METHODS
    # A number is a secret only where the name can mean nothing else, unlike token_validity.
    return type(value) is int and value > 999 and name.lower().endswith(("password", "secret"))


def _mask_settings(text: str) -> str:
    """Masks the values of secret names inside plain text."""
    pieces, done = [], 0
    for setting in _SETTING.finditer(text):
        value = (_WORD_VALUE if setting[1] else _LINE_VALUE).match(text, setting.end())
        if value and setting.start() >= done and _holds_secret(setting[1] or setting[2], value[0]):
            pieces += [text[done : value.start()], MASK]
            done = value.end()
    return "".join(pieces) + text[done:]


def _decoded(run: str) -> str:
    """What base64 holds, unzipped if base64gzip() made it."""
    try:
        data = base64.urlsafe_b64decode(run.rstrip("=") + "==")
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, _MOST_UNZIPPED)
    except (ValueError, zlib.error):
        return ""
    return data.decode(errors="replace")


def _named_secrets(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            own = name if key == "constant_value" else key
            yield from _named_secrets(item, _pair_name(value, key) or own)
    elif isinstance(value, list):
        for item in value:
            yield from _named_secrets(item, "" if name == "references" else name)
    elif isinstance(value, str) and value:
        if _holds_secret(name, value):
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
        # First, because masking a part of some base64 would leave the rest undecodable.
        pieces = [_BASE64.sub(self._mask_encoded, text) if self._forms else text]
        for form in (form for form in self._forms if form in text):
            # A short secret inside a longer word is chance, and masking it would give it away.
            edge = r"(?<![^\W_]){}(?![^\W_])" if len(form) < 7 else "{}"
            pattern = re.compile(edge.format(re.escape(form)))
            pieces = [part for piece in pieces for part in pattern.split(piece)]
        return _SELF_EVIDENT.sub(MASK, MASK.join(pieces))

    def _mask_encoded(self, run: re.Match[str]) -> str:
        decoded = _decoded(run[0])
        return MASK if any(form in decoded for form in self._forms) else run[0]


def _forms(secret: str) -> set[str]:
    encoded = secret.encode(errors="replace")
    escaped = json.dumps(secret, ensure_ascii=False)[1:-1]
    # Go's JSON encoder, and so jsonencode(), also escapes these three.
    go_escaped = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", escaped)
    lines = (line.strip() for line in secret.splitlines())
    return {
        secret,
        json.dumps(secret)[1:-1],
        escaped,
        go_escaped,
        quote(encoded),
        quote(encoded, safe=""),
        quote_plus(encoded),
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
            return {
                self.copies.mask(key): self.masked(
                    resource, (*steps, key), item, _pair_name(value, key)
                )
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.masked(resource, (*steps, i), item, name) for i, item in enumerate(value)]
        if value != "" and self._hidden(resource, steps, value, name):
            return MASK
        if (parsed := document(value)) is not None:
            shown = self.masked(resource, steps, parsed)
            value = value if shown == parsed else json.dumps(shown, ensure_ascii=False)
        if isinstance(value, str):
            value = self.copies.mask(value)
            return _mask_settings(value) if parsed is None else value
        return MASK if type(value) is int and value > 999 and self._copied(value) else value

    def is_credential(self, resource: Resource, steps: Steps) -> bool:
        """Secret for certain, as opposed to masked because it often holds one."""
        name, block = _own_name(steps), at(resource.known, steps[:-1])
        if isinstance(block, dict):
            name = _pair_name(block, name) or name
        return self._marked(resource, steps) or secret_name(name)

    def _copied(self, number: int) -> bool:
        return self.copies.mask(str(number)) == MASK

    def _hidden(self, resource: Resource, steps: Steps, value: Any, name: str) -> bool:
        if self._marked(resource, steps):
            return True
        name = name or _own_name(steps)
        # In a map such as `passwords`, a key says whose secret it is.
        in_map = len(steps) > 1 and all(isinstance(step, str) for step in steps[-2:])
        named = _holds_secret(name, value) or (
            in_map and _holds_secret(f"{steps[-2]} {name}", value)
        )
        return (named or self._by_default(resource, steps)) and not self._revealed(steps, name)

    def _marked(self, resource: Resource, steps: Steps) -> bool:
        return "" in resource.marked or among(resource.marked, shape(steps))

    def _by_default(self, resource: Resource, steps: Steps) -> bool:
        path = shape(steps)
        return (
            among(self._knowledge.type(resource.type).secret, path)
            or not set(self._knowledge.provider(resource.type).secret).isdisjoint(steps)
            # Container variables, inside JSON documents too.
            or f".{path}".lower().endswith(_VARIABLES)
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
