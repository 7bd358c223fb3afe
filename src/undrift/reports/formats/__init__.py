"""Each module here is a `--format` of its name, and has `render(report, style) -> str`."""
