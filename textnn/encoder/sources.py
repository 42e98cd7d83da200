"""Where an encoder comes from: a folder, the Hugging Face cache, or the hub."""

import hashlib
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from textnn.encoder import layout
from textnn.encoder.encoder import Encoder
from textnn.files.opening import explained
from textnn.support.errors import TextnnError
from textnn.support.mentions import Option
from textnn.support.progress import Progress

SHORT_NAMES = {
    "english": "intfloat/e5-small-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
ANSWER_SECONDS = 15
_REFUSALS = {
    401: "Hugging Face refused your token (401). Renew it, or for a public model unset HF_TOKEN "
    "and run `hf auth logout`",
    403: "access is forbidden (403). Check what your token may read, and any proxy or firewall",
}


def fetch(name: str, progress: Progress, to_tune: bool = False, segments: bool = False) -> Encoder:
    """Read the encoder that a short name, a folder or a Hugging Face name stands for."""
    folder = Path(name).expanduser()
    if name not in SHORT_NAMES and folder.is_dir():
        with explained(name):
            layout.settings(name, folder, layout.files_in(folder), to_tune)
            with (folder / layout.WEIGHTS).open("rb") as weights:
                revision = hashlib.file_digest(weights, "sha256").hexdigest()[:40]
            return layout.read(folder.resolve().name, revision, folder, to_tune, segments)
    name = SHORT_NAMES.get(name, name)
    with explained(name, "download"), _hub_errors(name):
        snapshot = _cached(name) or _downloaded(name, to_tune, progress)
    with explained(name):
        return layout.read(name, snapshot.name, snapshot, to_tune, segments)


def _cached(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        config = try_to_load_from_cache(name, layout.CONFIG)
    except HFValidationError:
        raise _unknown(name) from None
    if not isinstance(config, str):
        return None
    files = layout.files_in(Path(config).parent)
    # Another library may have fetched a sentence encoder's weights and not its settings. The
    # cache also remembers the files that a model is known to lack.
    is_known = layout.POOLING in files or try_to_load_from_cache(name, layout.POOLING) is not None
    return Path(config).parent if is_known and files >= set(layout.REQUIRED) else None


@contextmanager
def _hub_hushed() -> Iterator[None]:
    """The hub's client warns of each retry, and of the lack of a token."""
    logger = logging.getLogger("huggingface_hub")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

    try:
        yield
    except GatedRepoError:
        raise TextnnError(
            f"{name} is gated: accept its terms on Hugging Face, and set HF_TOKEN to your token"
        ) from None
    except HfHubHTTPError as error:
        if (status := error.response.status_code) not in _REFUSALS:
            raise _unreachable(name, error) from None
        raise TextnnError(f"cannot download {name}: {_REFUSALS[status]}") from None


@_hub_hushed()
def _downloaded(name: str, to_tune: bool, progress: Progress) -> Path:
    """Download the settings, and only if they suit, the tokeniser and the weights."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    sizes = _listed(name)
    if layout.CONFIG not in sizes:
        raise layout.refusal(name, f"it has no {layout.CONFIG}")
    # Asking for the main branch makes the cache note its commit, which `_cached` looks up.
    snapshot = Path(hf_hub_download(name, layout.CONFIG, tqdm_class=_bar(_uncounted))).parent

    def download(file: str, advance: Callable[[int], object] = _uncounted) -> None:
        hf_hub_download(name, file, revision=snapshot.name, tqdm_class=_bar(advance))

    # Optional files come first, so that a cache with the required ones has everything.
    for file in (layout.README, *reversed(layout.SETTINGS)):
        if file in sizes:
            download(file)
    layout.settings(name, snapshot, set(sizes), to_tune)
    if layout.POOLING not in sizes:
        with suppress(EntryNotFoundError):  # asking makes the cache note that there is none
            download(layout.POOLING)
    large = (layout.TOKENISER, layout.WEIGHTS)
    total = sum(sizes[file] for file in large)
    progress.say(f"Downloading {name}{f' ({total / 1e6:,.0f} MB)' if total else ''}, once")
    with progress.bar("Downloading", total or None, "B") as advance:
        for file in large:
            download(file, advance)
    return snapshot


def _listed(name: str) -> dict[str, int]:
    """Ask the hub for the model's files and their sizes. Unlike a download, this fails fast."""
    from huggingface_hub import model_info
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError

    try:
        files = model_info(name, files_metadata=True, timeout=ANSWER_SECONDS).siblings
    except GatedRepoError:
        raise
    except RepositoryNotFoundError:
        raise _unknown(name) from None
    except HfHubHTTPError as error:
        if error.response.status_code == 404:
            raise _unknown(name) from None
        raise
    except Exception as error:  # the kinds depend on the hub's choice of HTTP library
        raise _unreachable(name, error) from None
    return {file.rfilename: file.size or 0 for file in files or []}


def _uncounted(_: int) -> None:
    """Small files are not part of the progress."""


def _bar(advance: Callable[[int], object]) -> Any:
    """Return a class of bar for the hub's client that shows nothing, and passes counts on."""

    class Bar(nullcontext):
        n = total = 0

        def __init__(self, *_: Any, **__: Any) -> None:
            super().__init__(self)

        def update(self, count: int = 1) -> None:
            advance(count)

        def update_transfer(self, count: int = 1) -> None:
            """Without this, the client counts the same bytes on a second bar."""

        def __getattr__(self, method: str) -> Callable[..., None]:
            return lambda *_, **__: None

    return Bar


def _unknown(name: str) -> TextnnError:
    return TextnnError(
        f"there is no folder {name}, and Hugging Face offers no model of that name. Give a full "
        f"name, such as {Option('encoder', 'sentence-transformers/all-MiniLM-L6-v2')}, or "
        f"{' or '.join(SHORT_NAMES)}; for a private model, set HF_TOKEN"
    )


def _unreachable(name: str, error: Exception) -> TextnnError:
    from huggingface_hub import constants

    cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else str(error).partition("\n")[0]
    return TextnnError(
        f"{name} is not on this machine, and cannot be downloaded ({cause}). Run this once "
        f"online, or run `hf download {name} --local-dir FOLDER` on a machine that is, copy the "
        f"folder here and use {Option('encoder', 'FOLDER')}"
    )
