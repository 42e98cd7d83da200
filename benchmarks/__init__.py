"""textnn measured beside its peers: `python -m benchmarks DATA`."""
