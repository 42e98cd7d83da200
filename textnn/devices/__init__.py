"""Where Keras runs: its backend, and any GPU."""
