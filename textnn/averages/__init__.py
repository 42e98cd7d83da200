"""The averaged embeddings that the MLP reads."""
