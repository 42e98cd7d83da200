"""word2vec as most people script it: tokenise with `re` to a file, then gensim's defaults."""

import re
import sys
from pathlib import Path

from gensim.models.word2vec import LineSentence, Word2Vec

if __name__ == "__main__":
    corpus, vectors = map(Path, sys.argv[1:])
    tokens, token = vectors.with_suffix(".sentences"), re.compile(r"\w+|[^\w\s]")
    with corpus.open(encoding="utf-8") as lines, tokens.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(token.findall(line.lower())) + "\n" for line in lines)
    Word2Vec(LineSentence(str(tokens))).wv.save_word2vec_format(str(vectors), binary=True)
