"""Real engines and providers against an emulated AWS, for the demo, tests and benchmarks."""
