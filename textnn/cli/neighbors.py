import click

from textnn.cli import flags, shared


@flags.command()
@click.argument("words", nargs=-1, required=True, metavar="WORD...")
@click.option("--minus", multiple=True, metavar="WORD", help="Subtract this word, for analogies.")
@click.option("--vectors", default=shared.VECTORS, type=flags.FILE, help="The word vectors.")
@click.option("-k", type=click.IntRange(1), default=10, metavar="N", help="Words to show.")
def neighbors(words: tuple[str, ...], minus: tuple[str, ...], vectors: str, k: int) -> None:
    """List the nearest words, with their cosine similarity.

    \b
    Example:
      textnn neighbors refund
      textnn neighbors king woman --minus man
    """
    from textnn.vectors.neighbors import nearest

    for word, cosine in nearest(vectors, list(words), list(minus), k):
        shared.echo(f"{word}\t{cosine:.4f}")
