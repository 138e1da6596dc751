"""Benchmarks. They are not tests: run them on a quiet machine."""
