import click

from textnn.cli import flags, shared
from textnn.support.progress import Progress


@flags.command()
@shared.model
@shared.use_encoder
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to listen. 0.0.0.0 lets other machines in, with no password.",
)
@click.option(
    "--port",
    default=8000,
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port; 0 takes a free one.",
)
@click.option(
    "--max-body", default="10MB", type=shared.size, metavar="SIZE", help="Refuse larger requests."
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Answer to this name in the Host header, as well as to localhost and addresses. "
    "'*' stands for any part of it.",
)
@click.option(
    "--stop-timeout",
    default=20,
    type=click.IntRange(0),
    metavar="SECONDS",
    help="How long waiting requests may take after a signal to stop.",
)
@shared.quiet
def serve(
    model_path: str,
    use_encoder: str | None,
    host: str,
    port: int,
    max_body: int,
    allow_host: tuple[str, ...],
    stop_timeout: int,
    verbose: bool,
) -> None:
    """Label texts over HTTP.

    When the model's file is replaced, the new model takes over.

    \b
    Example:
      textnn serve -m model.textnn
      curl localhost:8000/predict -d '{"texts": ["where is my parcel?"], "k": 2}'
    """
    from textnn.serving import server
    from textnn.serving.watching import WatchedModel
    from textnn.support.threads import in_background

    progress = Progress(not verbose)
    watched = WatchedModel(model_path, use_encoder, progress)
    in_background(watched.follow)
    server.serve(lambda: watched.answers, host, port, max_body, progress, allow_host, stop_timeout)
