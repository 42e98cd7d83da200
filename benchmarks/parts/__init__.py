"""The parts of the benchmark. Each has a `measure` function and runs alone."""
