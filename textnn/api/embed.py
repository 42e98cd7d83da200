from typing import TYPE_CHECKING, Any

from textnn.api.inputs import text_batches
from textnn.files.reading import Reader, ReadOptions
from textnn.support.declare import sorted_out
from textnn.support.errors import require
from textnn.support.keywords import for_python
from textnn.support.options import EmbedOptions
from textnn.support.progress import Progress
from textnn.vectors import word2vec

if TYPE_CHECKING:
    from gensim.models import KeyedVectors


@for_python
def embed(texts: Any, *, verbose: bool = False, **options: Any) -> "KeyedVectors":
    """Learn word vectors from unlabelled texts, which are read once. A Path reads a file.

    The options are the flags of `textnn embed`, with underscores.
    """
    require("gensim")
    settings, reading = sorted_out(options, EmbedOptions, ReadOptions)
    progress = Progress(quiet=not verbose)
    with Reader(reading, progress.say) as reader:
        batches = (batch.texts for batch in text_batches(texts, reader, progress))
        return word2vec.embed(batches, settings, progress).keyed()
