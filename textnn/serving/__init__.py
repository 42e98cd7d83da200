"""The HTTP server: its messages, answers, limits, metrics, routes and process."""
