"""Running a model over streams, shards and clusters."""
