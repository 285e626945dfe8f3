"""The speed benchmarks. docs/speed.md has their results."""
