"""Word2vec training, and word vector files."""
