"""What a block or an expression refers to."""

from undrift.hcl.expressions import (
    Expression,
    Literal,
    Reference,
    Sequence,
    free_references,
    step_name,
)
from undrift.hcl.native import parse_expression
from undrift.hcl.syntax import Body, Section

_BUILT_IN = frozenset({"each", "count", "self", "path", "terraform", "tofu"})
_TWO_LABELS = {"data", "ephemeral", "action"}
# These hold provider names, attribute names and keywords, which only look like references.
_NOT_REFERENCES = {
    "": {"provider"},
    "lifecycle": {"ignore_changes"},
    "dynamic": {"iterator"},
}
_LISTS_OF_REFERENCES = {"depends_on", "replace_triggered_by"}


def expression_references(
    expression: Expression, bound: frozenset[str] = _BUILT_IN
) -> frozenset[str]:
    targets = (_target(reference) for reference in free_references(expression, bound))
    return frozenset(target for target in targets if target)


def body_references(
    body: Body, kind: str = "", bound: frozenset[str] = _BUILT_IN
) -> frozenset[str]:
    found: set[str] = set()
    for name, argument in body.arguments.items():
        if name in _LISTS_OF_REFERENCES:
            found |= expression_references(_unquoted(argument.expression), bound)
        elif name not in _NOT_REFERENCES.get(kind, ()):
            found |= expression_references(argument.expression, bound)
    for block in body.blocks:
        inner = bound | {iterator_name(block)} if block.kind == "dynamic" else bound
        found |= body_references(block.body, block.kind, inner)
    return frozenset(found)


def iterator_name(dynamic: Section) -> str:
    argument = dynamic.body.arguments.get("iterator")
    match argument.expression if argument else None:
        case Reference(name=name) | Literal(value=str(name)):
            return name
    return dynamic.sets


def _unquoted(listed: Expression) -> Expression:
    if not isinstance(listed, Sequence):
        return listed
    items = (
        parse_expression(str(item.value), item.span) if isinstance(item, Literal) else item
        for item in listed.items
    )
    return Sequence(listed.span, tuple(items))


def _target(reference: Reference) -> str | None:
    wanted = 2 if reference.name in _TWO_LABELS else 1
    labels = [name for step in reference.steps[:wanted] if (name := step_name(step))]
    return ".".join((reference.name, *labels)) if len(labels) == wanted else None
