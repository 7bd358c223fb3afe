"""undrift.toml, and the stacks that a repository holds."""
