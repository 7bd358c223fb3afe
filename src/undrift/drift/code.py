"""What the code says about a resource, from the plan's configuration and from the source."""

from collections.abc import Iterator
from typing import Any

from undrift.drift.values import Steps, leaves
from undrift.model.address import Address
from undrift.model.source import Block, Source

Node = tuple[str, str]
"""A module key, and a name in it such as "aws_vpc.main", "var.cidr" or "output.id"."""


def _starts_with(steps: Steps, prefix: tuple[str, ...]) -> bool:
    whole = tuple(map(str, steps))
    named = tuple(step for step in steps if isinstance(step, str))
    return prefix in (whole[: len(prefix)], named[: len(prefix)])


def _is_set(expression: Any, names: list[str]) -> bool:
    if isinstance(expression, list):
        return any(_is_set(block, names) for block in expression)
    if not isinstance(expression, dict):
        return False
    if expression.keys() <= {"constant_value", "references"}:
        return expression != {"constant_value": None}
    return not names or _is_set(expression.get(names[0]), names[1:])


def _references(expressions: Any) -> Iterator[str]:
    for steps, leaf in leaves(expressions):
        if isinstance(leaf, str) and steps[-2:-1] in (("references",), ("depends_on",)):
            yield leaf


class Code:
    def __init__(self, configuration: dict[str, Any], source: Source) -> None:
        self._source = source
        self._providers: dict[str, Any] = configuration.get("provider_config") or {}
        self._blocks: dict[Node, dict[str, Any]] = {}
        self._inputs: dict[Node, tuple[str, Any]] = {}
        self._outputs: dict[str, dict[str, Any]] = {}
        self.known = "root_module" in configuration
        self._index("", configuration.get("root_module") or {})

    def _index(self, key: str, module: dict[str, Any]) -> None:
        for block in module.get("resources") or ():
            self._blocks[key, block["address"]] = block
        self._outputs[key] = module.get("outputs") or {}
        for name, call in (module.get("module_calls") or {}).items():
            child = f"{key}.{name}" if key else name
            for variable, expression in (call.get("expressions") or {}).items():
                self._inputs[child, f"var.{variable}"] = key, expression
            self._inputs[child, "each.value"] = key, call.get("for_each_expression")
            self._index(child, call.get("module") or {})

    def block(self, address: Address) -> Block | None:
        return self._source.block(address)

    def _configured(self, address: Address) -> dict[str, Any]:
        return self._blocks.get((address.module_key, address.block), {})

    def declares(self, address: Address) -> bool:
        return bool(self._configured(address))

    def sets(self, address: Address, steps: Steps) -> bool:
        names = [step for step in steps if isinstance(step, str)]
        expressions = self._configured(address).get("expressions") or {}
        if names[0] in expressions:
            return _is_set(expressions[names[0]], names[1:])
        # A plan's configuration leaves dynamic blocks out.
        block = self.block(address)
        return block is not None and names[0] in block.arguments

    def is_dynamic(self, address: Address, name: str) -> bool:
        """Set only by a dynamic block, which may turn out to have no items."""
        expressions = self._configured(address).get("expressions") or {}
        return self.declares(address) and name not in expressions and self.sets(address, (name,))

    def ignores(self, address: Address, steps: Steps) -> bool:
        block = self.block(address)
        return block is not None and any(_starts_with(steps, path) for path in block.ignored)

    def volatile(self, address: Address, steps: Steps) -> bool:
        block = self.block(address)
        return block is not None and any(_starts_with(steps, path) for path in block.volatile)

    def provider_key(self, address: Address) -> str:
        key: str = self._configured(address).get("provider_config_key", "")
        return key

    def provider(self, key: str) -> dict[str, Any]:
        found: dict[str, Any] = self._providers.get(key, {})
        return found

    def upstream(self, address: Address) -> set[Node]:
        """Every block whose values can flow into this one."""
        seen: set[Node] = set()
        waiting = [(address.module_key, address.block)]
        while waiting:
            fresh = set(self._feeds(waiting.pop())) - seen
            seen |= fresh
            waiting += fresh
        return seen & self._blocks.keys()

    def _feeds(self, node: Node) -> Iterator[Node]:
        key, name = node
        kind, _, rest = name.partition(".")
        module = self._source.modules.get(key)
        if node in self._inputs:
            key, expression = self._inputs[node]
            names = set(_references(expression))
        elif kind == "output":
            names = set(_references(self._outputs.get(key, {}).get(rest)))
        elif kind == "local" and module:
            names = set(module.locals.get(rest, ()))
        elif kind == "local":
            # Without the source a local value could hold anything in its module.
            names = {block for where, block in self._blocks if where == key}
        else:
            names = set(_references(self._blocks.get(node)))
            if module and name in module.blocks:
                names |= module.blocks[name].references
        for reference in names:
            yield from self._resolve(key, reference)

    def _resolve(self, key: str, reference: str) -> Iterator[Node]:
        parts = [part.partition("[")[0] for part in reference.split(".")]
        if parts[0] == "module" and len(parts) > 1:
            child = f"{key}.{parts[1]}" if key else parts[1]
            yield from ((child, f"output.{name}") for name in self._outputs.get(child, ()))
        else:
            yield key, ".".join(parts[: 3 if parts[0] == "data" else 2])
