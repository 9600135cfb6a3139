"""Benchmark suites and their scoring."""
