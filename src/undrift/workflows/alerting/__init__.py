"""Tells each channel what is new to it."""
