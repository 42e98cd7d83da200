"""What Python users call, and what the commands call: a module for each function."""
