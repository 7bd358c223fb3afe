"""Which parts of a value differ on every plan, or with the checkout's place.

Each expression is evaluated to the set of paths inside its value that are volatile.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from itertools import takewhile

from undrift.hcl import expressions as ast
from undrift.hcl.expressions import Expression, children, step_name
from undrift.hcl.modules import MergedModule
from undrift.hcl.references import iterator_name
from undrift.hcl.syntax import Body


class _Any(Enum):
    ITEM = "some member of a sequence"
    KEY = "some key of a map"


_Step = str | _Any
_Paths = frozenset[tuple[_Step, ...]]
_Names = Mapping[str, _Paths]

_STEADY: _Paths = frozenset()
_WHOLE: _Paths = frozenset({()})

_VOLATILE = {"timestamp", "plantimestamp", "uuid", "bcrypt", "abspath", "pathexpand"}
_MENTION = re.compile("|".join([*_VOLATILE, "cwd"]).encode())
# Their first argument says where to read; their result is what was read.
_READERS = {
    *("file", "fileexists", "fileset", "templatefile", "filebase64", "filemd5", "filesha1"),
    *("filesha256", "filesha512", "filebase64sha256", "filebase64sha512"),
}
_SHAPE_KEEPERS = {
    *("try", "coalesce", "coalescelist", "concat", "distinct", "reverse", "setunion", "slice"),
    *("tomap", "tolist", "toset", "sensitive", "nonsensitive"),
}
_META = {"count", "for_each", "provider", "depends_on", "lifecycle", "provisioner", "connection"}


def _union(groups: Iterable[_Paths]) -> _Paths:
    return _STEADY.union(*groups)


def _under(step: _Step, paths: _Paths) -> _Paths:
    return frozenset((step, *path) for path in paths)


def _at(paths: _Paths, name: str | None) -> _Paths:
    """What is volatile in one entry of a value; in any entry, when the name is not known."""
    return frozenset(
        path[1:]
        for path in paths
        if not path or name is None or path[0] == name or isinstance(path[0], _Any)
    )


def _iterator(collection: _Paths) -> _Paths:
    return _under("value", _at(collection, None))


class Volatility:
    def __init__(self, modules: Mapping[str, MergedModule]) -> None:
        self._modules = modules
        self._scopes: dict[str, _Scope] = {}
        self._possible = any(
            _MENTION.search(document.data)
            for module in modules.values()
            for document in module.documents.values()
        )

    def paths(self, module_key: str, body: Body) -> tuple[tuple[str, ...], ...]:
        """The volatile paths of a resource, without indexes, none inside another."""
        scope = self.scope(module_key)
        if scope is None or not self._possible:
            return ()
        found = {
            tuple(
                step
                for step in takewhile(lambda step: step is not _Any.KEY, path)
                if isinstance(step, str)
            )
            for path in scope.resource(body)
        }
        outermost = (p for p in found if not any(p[:end] in found for end in range(len(p))))
        return tuple(sorted(outermost))

    def scope(self, key: str) -> _Scope | None:
        if key in self._modules and key not in self._scopes:
            self._scopes[key] = _Scope(key, self._modules[key], self)
        return self._scopes.get(key)


class _Scope:
    """Evaluates inside one call of one module."""

    def __init__(self, key: str, module: MergedModule, tree: Volatility) -> None:
        self._key = key
        self._module = module
        self._tree = tree
        self._known: dict[tuple[str, ...], _Paths] = {}

    def resource(self, body: Body) -> _Paths:
        return self._body(body, self._each(body), _META)

    def _each(self, body: Body) -> _Names:
        return {"each": _iterator(self._argument(body, "for_each", {}))}

    def _argument(self, body: Body, name: str, names: _Names) -> _Paths:
        argument = body.arguments.get(name)
        return self._of(argument.expression, names) if argument else _STEADY

    def _body(self, body: Body, names: _Names, skipped: Iterable[str] = ()) -> _Paths:
        found = [
            _under(name, self._of(argument.expression, names))
            for name, argument in body.arguments.items()
            if name not in skipped
        ]
        for block in body.blocks:
            if block.kind == "dynamic":
                collection = self._argument(block.body, "for_each", names)
                inner = {**names, iterator_name(block): _iterator(collection)}
                content = _union(self._body(c.body, inner) for c in block.body.each("content"))
                found.append(_under(block.sets, _under(_Any.ITEM, content) | collection & _WHOLE))
            elif block.kind not in skipped:
                found.append(_under(block.kind, _under(_Any.ITEM, self._body(block.body, names))))
        return _union(found)

    def _of(self, expression: Expression, names: _Names) -> _Paths:
        match expression:
            case ast.Literal():
                return _STEADY
            case ast.Reference():
                return self._reference(expression, names)
            case ast.Access(source=source, steps=steps):
                return self._follow(self._of(source, names), steps, names)
            case ast.Call():
                return self._call(expression, names)
            case ast.For():
                return self._loop(expression, names)
            case ast.Sequence(items=items):
                return _under(_Any.ITEM, _union(self._of(item, names) for item in items))
            case ast.Object(items=pairs):
                return self._whole((key for key, _ in pairs), names) or _union(
                    _under(step_name(key) or _Any.KEY, self._of(value, names))
                    for key, value in pairs
                )
            case ast.Conditional(condition=condition, yes=yes, no=no):
                chosen = self._of(yes, names) | self._of(no, names)
                return self._whole([condition], names) or chosen
        return self._whole(children(expression), names)

    def _whole(self, parts: Iterable[Expression], names: _Names) -> _Paths:
        return _WHOLE if any(self._of(part, names) for part in parts) else _STEADY

    def _follow(self, paths: _Paths, steps: tuple[str | Expression, ...], names: _Names) -> _Paths:
        for at, step in enumerate(steps):
            if isinstance(step, ast.Splat):
                return _under(_Any.ITEM, self._follow(_at(paths, None), steps[at + 1 :], names))
            if not isinstance(step, str) and self._of(step, names):
                return _WHOLE
            paths = _at(paths, step_name(step))
        return paths

    def _call(self, call: ast.Call, names: _Names) -> _Paths:
        name, arguments = call.name.removeprefix("core::"), call.arguments
        if name in _VOLATILE:
            return _WHOLE
        if name in _READERS:
            return self._whole(arguments[1:], names)
        values = [self._of(argument, names) for argument in arguments]
        if call.expanded and values:
            values[-1] = _at(values[-1], None)
        if name == "merge":
            merged = _STEADY
            for argument, value in zip(arguments, values, strict=True):
                pairs = argument.items if isinstance(argument, ast.Object) else ()
                replaced = {step_name(key) for key, _ in pairs}
                merged = value | {path for path in merged if not path or path[0] not in replaced}
            return merged
        if name in ("lookup", "element") and values:
            return self._follow(values[0], arguments[1:2], names) | _union(values[2:])
        if name in ("keys", "length"):
            return _union(values) & _WHOLE
        if name == "values":
            return _under(_Any.ITEM, _at(_union(values), None))
        if name in _SHAPE_KEEPERS:
            return _union(values)
        return _WHOLE if any(values) else _STEADY

    def _loop(self, loop: ast.For, names: _Names) -> _Paths:
        collection = self._of(loop.collection, names)
        if () in collection:
            return _WHOLE
        keeps_keys = isinstance(loop.key, ast.Reference) and loop.key.name == loop.key_name
        other = _Any.ITEM if loop.key is None else _Any.KEY
        # One pass for the steady entries, then one for each entry that is not.
        passes: list[tuple[_Step, _Paths]] = [(other, _STEADY)]
        for first in {path[0] for path in collection}:
            named = keeps_keys and isinstance(first, str)
            entry = frozenset(path[1:] for path in collection if path[0] == first)
            passes.append((first if named else other, entry))
        found = []
        for step, entry in passes:
            inner = {**names, loop.key_name or loop.value_name: _STEADY, loop.value_name: entry}
            deciders = (part for part in (loop.key, loop.condition) if part is not None)
            found.append(_under(step, self._whole(deciders, inner) or self._of(loop.value, inner)))
        return _union(found)

    def _reference(self, reference: ast.Reference, names: _Names) -> _Paths:
        name, steps = reference.name, reference.steps
        if name in names:
            return self._follow(names[name], steps, names)
        label = step_name(steps[0]) if steps else None
        if label is None:
            return _STEADY
        if name == "module":
            return self._module_call(label, steps[1:], names)
        if name == "path":
            return _WHOLE if label == "cwd" else _STEADY
        if name == "local":
            paths = self._once((name, label), lambda: self._local(label))
        elif name == "var":
            paths = self._once((name, label), lambda: self._variable(label))
        else:
            # A resource's attribute is as volatile as the argument of the same name.
            key = ("resource", name, label)
            if name == "data" and len(steps) > 1:
                key, steps = (name, label, step_name(steps[1]) or ""), steps[1:]
            paths = self._once(key, lambda: self._instances(key))
        return self._follow(paths, steps[1:], names)

    def _once(self, key: tuple[str, ...], evaluate: Callable[[], _Paths]) -> _Paths:
        if key not in self._known:
            # Set first, so that a cycle ends; the engine reports it.
            self._known[key] = _STEADY
            try:
                self._known[key] = evaluate()
            except RecursionError:
                return _STEADY
        return self._known[key]

    def _local(self, name: str) -> _Paths:
        argument = self._module.locals.get(name)
        return self._of(argument.expression, {}) if argument else _STEADY

    def _variable(self, name: str) -> _Paths:
        caller_key, _, call_name = self._key.rpartition(".")
        caller = self._tree.scope(caller_key) if self._key else None
        call = caller._module.declarations.get(("module", call_name)) if caller else None
        if caller is None or call is None:
            return _STEADY
        return caller._argument(call.body, name, caller._each(call.body))

    def _instances(self, key: tuple[str, ...]) -> _Paths:
        found = self._module.declarations.get(key)
        return _repeated(found.body, self.resource(found.body)) if found else _STEADY

    def _module_call(self, name: str, steps: tuple[str | Expression, ...], names: _Names) -> _Paths:
        call = self._module.declarations.get(("module", name))
        child = self._tree.scope(f"{self._key}.{name}" if self._key else name)
        if call is None or child is None:
            return _STEADY
        # Only the output asked for: two modules may feed each other through different ones.
        at = 1 if {"count", "for_each"} & call.body.arguments.keys() else 0
        wanted = step_name(steps[at]) if len(steps) > at else None
        outputs = _union(
            _under(output, child._output(output, found.body))
            for (output,), found in child._module.named("output")
            if wanted in (None, output)
        )
        return self._follow(_repeated(call.body, outputs), steps, names)

    def _output(self, name: str, body: Body) -> _Paths:
        return self._once(("output", name), lambda: self._argument(body, "value", {}))


def _repeated(body: Body, paths: _Paths) -> _Paths:
    if "count" in body.arguments:
        return _under(_Any.ITEM, paths)
    return _under(_Any.KEY, paths) if "for_each" in body.arguments else paths
