"""What exists in an AWS account. To list another type, add a row to `tables/`."""

from undrift.clouds.aws.inventory.account import list_account
from undrift.clouds.aws.inventory.rows import ROWS

TYPES: tuple[str, ...] = tuple(sorted(ROWS))
IDENTIFIED_BY: dict[str, tuple[str, ...]] = {
    name: tuple(row.attributes) for name, row in ROWS.items() if row.by_attributes
}
"""Types whose id in state cannot be foretold, with the attributes that together name one."""

__all__ = ["IDENTIFIED_BY", "TYPES", "list_account"]
