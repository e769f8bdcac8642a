"""Benchmarks of `concrete` and its alternatives. Run `make bench`, or `make bench CASES="zoo startup"`."""
