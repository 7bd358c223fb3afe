"""Every row, against botocore's service models and the provider's schema."""

from functools import cache

import botocore.session
import pytest
from botocore import xform_name
from botocore.validate import validate_parameters

from lab import schemas
from undrift.clouds.aws.inventory import TYPES
from undrift.clouds.aws.inventory.calls import TOKENS
from undrift.clouds.aws.inventory.expressions import SLOT, compiled
from undrift.clouds.aws.inventory.rows import ROWS

SESSION = botocore.session.get_session()
SCOPE = dict.fromkeys(
    ("account", "region", "partition", "arn_place", "_id", "_arn", "_default"), ""
)
service_model = cache(SESSION.get_service_model)


def operation(call):
    service, name = call.split(".")
    model = service_model(service)
    return model.operation_model({xform_name(op): op for op in model.operation_names}[name])


def sample(shape, depth=0):
    """An answer with every field that the model knows."""
    if shape.type_name == "structure" and depth < 8:
        return {name: sample(member, depth + 1) for name, member in shape.members.items()}
    return [sample(shape.member, depth + 1)] if shape.type_name == "list" else ""


def walk(node, value):
    """Follows every branch of an expression, and fails on a field that is not there."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        return value[node["value"]]
    if kind in ("subexpression", "index_expression", "pipe"):
        for child in children:
            value = walk(child, value)
        return value
    if kind == "index":
        return value[0]
    if kind in ("identity", "current", "slice"):
        return value
    if kind == "flatten":
        (inner,) = walk(children[0], value)
        return inner if isinstance(inner, list) else [inner]
    if kind in ("projection", "filter_projection"):
        (element,) = walk(children[0], value)
        return [walk(child, element) for child in children[1:]][:1]
    results = [walk(child, value) for child in children]
    if kind == "function_expression" and node["value"] == "find":
        check(children[1]["value"], found := item_of(children[0]["value"]))
        return [found]
    return results if kind == "multi_select_list" else ""


def check(cell, item):
    return [walk(compiled(part).parsed, item) for part in SLOT.findall(cell) or [cell]][-1]


def filled(template, item):
    if isinstance(template, dict):
        return {key: filled(value, item) for key, value in template.items()}
    if isinstance(template, list):
        return [filled(value, item) for value in template]
    if isinstance(template, str) and SLOT.search(template):
        assert check(template, item) == ""
        return "x" * 40
    return template


def answer(call, params, item):
    model = operation(call)
    if model.input_shape:
        validate_parameters(filled(params, item), model.input_shape)
    return sample(model.output_shape)


@cache
def item_of(name):
    row = ROWS[name]
    scope = SCOPE | ({"parent": item_of(row.each)} if row.each else {})
    found = check(row.items, answer(row.call, row.params, scope) if row.call else scope["parent"])
    found = found[0] if isinstance(found, list) else found
    item = (found if isinstance(found, dict) else {"value": found}) | scope
    if row.detail:
        item |= check(row.detail.pick, answer(row.detail.call, row.detail.params, item))
    return item


def test_there_are_more_types_than_driftctl_has():
    assert len(TYPES) >= 115


@pytest.mark.parametrize("name", TYPES)
def test_a_row_names_only_what_the_service_has(name):
    row, item = ROWS[name], item_of(name)
    assert check(row.id, item) == ""
    cells = (row.skip, row.region, row.state_id, row.arn, row.tags, row.default, *row.parents)
    for cell in filter(None, (*cells, *row.attributes.values())):
        check(cell, item)


@pytest.mark.parametrize("call", sorted({row.call for row in ROWS.values() if row.call}))
def test_a_list_is_read_to_its_last_page(call):
    model = operation(call)
    taken = model.input_shape.members if model.input_shape else {}
    tokens = {name for name in taken if name.lower().endswith(("token", "marker", "position"))}
    try:
        SESSION.get_paginator_model(call.split(".")[0]).get_paginator(model.name)
    except (ValueError, botocore.exceptions.DataNotFoundError):
        assert tokens <= set(TOKENS) & set(model.output_shape.members)


def test_a_misspelt_field_is_noticed():
    with pytest.raises(KeyError):
        check("Attachments[?Devise == 'a'].InstanceId", item_of("aws_ebs_volume"))


@pytest.mark.lab
def test_types_and_attributes_are_the_providers():
    blocks = schemas.resources("aws")
    assert set(TYPES) - set(blocks) == set()
    named = {(name, key) for name, row in ROWS.items() for key in row.attributes}
    assert {(name, key) for name, key in named if key not in blocks[name]["attributes"]} == set()
