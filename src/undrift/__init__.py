"""undrift."""
