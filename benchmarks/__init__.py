"""Benchmarks of the stages against baseline implementations. See `docs/performance.md`."""
