"""The kinds of average that a model file may hold."""

from textnn.averages.base import Average
from textnn.averages.columns import ColumnAverage
from textnn.averages.contextual import ContextualAverage
from textnn.averages.learned import LearnedAverage
from textnn.averages.word_vectors import VectorAverage

KINDS: dict[str, type[Average]] = {
    kind.kind: kind for kind in (LearnedAverage, ColumnAverage, VectorAverage, ContextualAverage)
}
