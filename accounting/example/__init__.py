"""Synthetic accounting, for trying hpcreport out and for benchmarks."""
