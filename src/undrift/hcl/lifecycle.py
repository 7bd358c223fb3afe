"""The paths in a lifecycle block's ignore_changes."""

from undrift.hcl.expressions import Literal, Reference, Sequence, step_name
from undrift.hcl.native import parse_expression
from undrift.hcl.syntax import Body

Paths = tuple[tuple[str, ...], ...]

EVERYTHING: Paths = ((),)


def ignored_paths(lifecycle: Body) -> Paths:
    argument = lifecycle.arguments.get("ignore_changes")
    match argument.expression if argument else None:
        case Reference(name="all", steps=()) | Literal(value="all"):
            return EVERYTHING
        case Sequence(items=items):
            pass
        case _:
            return ()
    paths = []
    for item in items:
        # JSON has no other way to write a path, and old code quotes it too.
        if isinstance(item, Literal) and isinstance(item.value, str):
            item = parse_expression(item.value, item.span)
        if isinstance(item, Reference):
            names = [name for step in item.steps if (name := step_name(step)) is not None]
            if len(names) == len(item.steps):
                paths.append((item.name, *names))
    return tuple(paths)
