"""Drafts edits to the code, and proves them with plans."""
