"""Reverts one finding: the plan, the permission, the lock and the apply."""
