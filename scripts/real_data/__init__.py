"""The parts of benchmark_real.py."""
