"""Writes values back into the code, by byte range: every other byte stays."""
