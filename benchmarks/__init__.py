"""Benchmarks on published servers, one module each. Run them with scripts/bench."""
