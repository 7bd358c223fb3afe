"""Reads an AWS request and its answer off the wire, into the shapes that CloudTrail logs."""

import json
import re
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

_EC2_LISTS = {"resourceId": "resourcesSet", "tag": "tagSet", "instanceId": "instancesSet"}
_HIDDEN = {("ssm", "value"), ("secretsmanager", "secretString"), ("rds", "masterUserPassword")}


def call(
    service: str, method: str, target: str, headers: dict[str, str], body: bytes
) -> tuple[str, dict[str, Any]]:
    """The operation's name and its parameters."""
    if "x-amz-target" in headers:
        name, parameters = headers["x-amz-target"].rpartition(".")[2], document(body)
    elif "x-www-form-urlencoded" in headers.get("content-type", "") and b"Action=" in body:
        form = dict(parse_qsl(body.decode(), keep_blank_values=True))
        name, _ = form.pop("Action"), form.pop("Version", None)
        parameters = _nested(form, service == "ec2")
    else:
        name, parameters = _rest(service, method, target)
        parameters |= document(body) if name != "PutObject" else {}
    return name, {
        key: "HIDDEN_DUE_TO_SECURITY_REASONS" if (service, key) in _HIDDEN else value
        for key, value in parameters.items()
    }


def document(body: bytes) -> dict[str, Any]:
    try:
        found = _xml(ElementTree.fromstring(body)) if body[:1] == b"<" else json.loads(body)
    except (ValueError, ElementTree.ParseError):
        return {}
    if not isinstance(found, dict):
        return {}
    return {_camel(key): value for key, value in found.items()}


def _camel(name: str) -> str:
    return name[:1].lower() + name[1:]


def _xml(element: ElementTree.Element) -> Any:
    children = [(_camel(child.tag.rpartition("}")[2]), _xml(child)) for child in element]
    if children and children[0][0] in ("item", "member", "tag"):
        return {"items": [value for _, value in children]}
    return dict(children) if children else element.text


def _nested(form: dict[str, str], ec2: bool) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in form.items():
        *steps, last = (_camel(step) for step in name.split(".") if step != "member")
        branch = tree
        for step in steps:
            branch = branch.setdefault(step, {})
        branch[last] = int(value) if last.endswith("Port") else value

    def listed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "1" not in value:
            return {key: listed(inner) for key, inner in value.items()}
        items = [listed(item) for item in value.values()]
        return {"items": items} if ec2 else items

    parameters: dict[str, Any] = listed(tree)
    for key, name in _EC2_LISTS.items() if ec2 else ():
        if isinstance(parameters.get(key), dict):
            items = parameters.pop(key)["items"]
            parameters[name] = {"items": [i if isinstance(i, dict) else {key: i} for i in items]}
    return parameters


def _rest(service: str, method: str, target: str) -> tuple[str, dict[str, Any]]:
    url = urlsplit(target)
    flags = {key for key, _ in parse_qsl(url.query, keep_blank_values=True)}
    for name, verb, pattern, needs in _routes(service):
        if verb == method and needs <= flags and (found := re.fullmatch(pattern, url.path)):
            labels = found.groupdict().items()
            return name, {_camel(k).replace("bucket", "bucketName"): unquote(v) for k, v in labels}
    return method.capitalize(), {}


@cache
def _routes(service: str) -> list[tuple[str, str, str, set[str]]]:
    from botocore.session import Session

    session, routes = Session(), []
    if service not in ("s3", "lambda", "route53", "eks", "cloudfront"):
        return []
    model = session.get_service_model(service)
    for name in model.operation_names:
        http = model.operation_model(name).http
        path, _, query = http["requestUri"].partition("?")
        pattern = re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", re.sub(r"{(\w+)\+}", r"(?P<\1>.+)", path))
        routes.append((name, http["method"], pattern + "/?", set(re.findall(r"^\w+", query))))
    return sorted(routes, key=lambda route: (-len(route[3]), not route[0].startswith("Put")))
