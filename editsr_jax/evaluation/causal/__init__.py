"""Benchmarks of causal discovery."""
