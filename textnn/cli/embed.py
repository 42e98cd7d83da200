from typing import Any

import textnn
from textnn.cli import flags, shared
from textnn.files.outputs import atomic, check_outputs
from textnn.support.options import EmbedOptions
from textnn.support.progress import Progress


@flags.command(common=["--output", "--text-column", "--algorithm", "--width", "--window"])
@shared.corpus_files
@shared.output(shared.VECTORS, "Where the vectors go: word2vec text for .vec or .txt, else binary.")
@flags.declared(EmbedOptions)
@shared.reading_texts
@shared.quiet
def embed(names: tuple[str, ...], output: str, verbose: bool, **options: Any) -> None:
    """Learn word vectors from unlabelled text.

    \b
    Example:
      textnn embed corpus.txt 'more/*.txt.gz'
    """
    files = shared.files(names)
    check_outputs([output, options["rejects"]], files)
    from textnn.vectors.formats import WordVectors

    keyed = textnn.embed(files, verbose=verbose, **options)
    with atomic(output) as stream:
        WordVectors(keyed.index_to_key, keyed.vectors, keyed.made).write(stream, output)
    Progress(not verbose).say(f"Wrote {output}")
