"""The model in a file that may be replaced."""

from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from time import monotonic, sleep

from textnn.model import file
from textnn.model.describe import described
from textnn.model.model import assembled
from textnn.model.warming import warmed
from textnn.serving.answers import ModelAnswers
from textnn.support.errors import TextnnError, installed
from textnn.support.progress import Progress

_HASH_DIGITS = 12
_LOOK_SECONDS = 0.25
_RETRY_SECONDS = 30  # a failure may have been the machine's, such as a lack of memory


class WatchedModel:
    """Holds the file's last good model. That is a copy in memory, checked against its checksum, so
    nothing that is done to the file can harm it."""

    def __init__(self, path: str, use_encoder: str | None, progress: Progress) -> None:
        self._path, self._use_encoder, self._progress = path, use_encoder, progress
        self._seen = self._tried = self._stamp()  # before reading, so that no write goes unnoticed
        self._retry_at: float | None = None
        self.answers = self._load()

    def follow(self) -> None:
        while True:
            sleep(_LOOK_SECONDS)
            self.look()

    def look(self) -> None:
        """Switch to a changed file, once it has stopped changing."""
        before, self._seen = self._seen, self._stamp()
        retry = self._retry_at is not None and monotonic() >= self._retry_at
        if self._seen != before or (self._seen == self._tried and not retry):
            return
        self._tried = self._seen
        try:
            self.answers, self._retry_at = self._load(), None
        except Exception as error:
            self._retry_at = monotonic() + _RETRY_SECONDS
            self._keep(error.in_shell if isinstance(error, TextnnError) else repr(error))
        else:
            self._progress.say(f"Switched to the new {self._path}")

    def _keep(self, problem: str) -> None:
        model, info = self.answers.model, self.answers.info
        if problem != info["server"]["problem"]:
            Progress().say(f"Keeping the old model: {problem}")
        server = info["server"] | {"problem": problem}
        self.answers = ModelAnswers(model, info | {"server": server})

    @installed()
    def _load(self) -> ModelAnswers:
        data = file.read(self._path)
        name, contents = sha256(data).hexdigest()[:_HASH_DIGITS], file.unpacked(data, self._path)
        del data  # before the model takes its own memory
        model = warmed(assembled(contents, self._path).using_encoder(self._use_encoder))
        loaded = datetime.now(UTC).isoformat(timespec="milliseconds")
        server = {"model": name, "loaded": loaded, "problem": None}
        return ModelAnswers(model, described(model, contents) | {"server": server})

    def _stamp(self) -> tuple[int, ...] | None:
        """Identify the file's version, through links. A copy may keep mtime, but not ctime."""
        try:
            status = Path(self._path).stat()
        except OSError:  # it is gone, or is a URL
            return None
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
