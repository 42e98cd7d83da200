"""The HTTP server: messages, answers, the watched model file, routes and the process."""
