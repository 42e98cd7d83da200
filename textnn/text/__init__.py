"""Text buffers, tokenisation, terms, and the hash index of their keys."""
