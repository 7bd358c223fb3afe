"""Whole processes, timed beside the engine's own commands."""
