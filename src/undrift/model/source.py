"""What the code says and a plan's JSON leaves out."""

from collections.abc import Mapping

from msgspec import Struct

from undrift.model.address import Address


class Block(Struct, frozen=True, kw_only=True):
    """One resource or data block, with its override files merged in."""

    file: str
    """From the repository's root; for a downloaded module, its source and the file in it."""
    line: int
    arguments: Mapping[str, int] = {}
    """The line of each argument and nested block that is set, dynamic blocks included.
    An argument set to a literal null is not set."""
    ignored: tuple[tuple[str, ...], ...] = ()
    """ignore_changes, as steps: ("tags", "team"), ("rule", "0"). "all" is one empty path."""
    volatile: tuple[tuple[str, ...], ...] = ()
    """Paths whose value differs on every plan or with the checkout's place."""
    references: frozenset[str] = frozenset()
    """What it refers to anywhere: "aws_vpc.main", "data.x.y", "local.a", "var.b", "module.m"."""
    prevent_destroy: bool = False


class Module(Struct, frozen=True, kw_only=True):
    blocks: Mapping[str, Block] = {}
    """By address inside the module: "aws_vpc.main", "data.aws_ami.base"."""
    locals: Mapping[str, frozenset[str]] = {}
    """What each local value refers to, by name."""


class Source(Struct, frozen=True):
    modules: Mapping[str, Module] = {}
    """By module key: "" for the root, "net.subnets" for module.net.module.subnets."""

    def block(self, address: Address) -> Block | None:
        module = self.modules.get(address.module_key)
        return module.blocks.get(address.block) if module else None
