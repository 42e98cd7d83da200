"""The commonest words of some texts."""

from textnn.text.index import Tally
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize


def commonest_words(texts: Texts, most: int, spelled: bool = False) -> Tally:
    words = Tally(most)
    for tokens in map(tokenize, texts.chunks()):
        firsts = words.add(tokens.keys)
        if spelled:
            words.words += tokens.words(firsts)
    words.prune()
    return words
