"""Scripts that are timed. Each imports only what its job needs."""
