"""The fast path: stands between the engine and large providers. See docs/relay.md."""
