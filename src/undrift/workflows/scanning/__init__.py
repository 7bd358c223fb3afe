"""Looks at stacks, judges them, and records what was seen."""
