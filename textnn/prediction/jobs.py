"""Prediction into a folder: do the shards that are not yet done, and keep the manifest."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path

from textnn.files import stores
from textnn.files.outputs import remove_leftovers
from textnn.files.paths import is_url
from textnn.files.reading.mail_folders import is_trashed
from textnn.files.reading.reader import deleted_mails, malformed_mails
from textnn.model.model import dumps
from textnn.prediction.coverage import coverage_notes
from textnn.prediction.manifest import RECEIPTS, Manifest, Shard, leave_receipt
from textnn.prediction.mirror import check_collisions, mirrored, output_name
from textnn.prediction.shards import Job, Outcomes, predict_shard
from textnn.support.errors import TextnnError
from textnn.support.progress import Progress, counted
from textnn.support.threads import in_order


def predict_into(
    folder: str,
    names: Sequence[str],
    job: Job,
    cluster: str | None,
    threads: int,
    progress: Progress,
) -> None:
    folder = stores.absolute(folder)
    if rejects := job.reading.rejects:
        job = replace(job, reading=replace(job.reading, rejects=stores.absolute(rejects)))
    manifest = Manifest(folder)
    shards = _planned(names, job, manifest)
    if shards[1:] and (trashed := sum(is_trashed(shard.input) for shard in shards)):
        progress.say(deleted_mails(trashed))
        shards = [shard for shard in shards if not is_trashed(shard.input)]
    todo = _not_done(shards, manifest)
    written = [f"{folder}/{s.output}" for s in todo] + [s.rejects for s in todo if s.rejects]
    written = [path for path in [manifest.path, *written] if not is_url(path)]
    _make_folders(written)
    manifest.save()
    try:
        if not is_url(folder):
            Path(folder, RECEIPTS).mkdir(exist_ok=True)
        if cluster and todo:
            from textnn.prediction.cluster import on_cluster  # Dask is optional, and slow to load

            outcomes = on_cluster(cluster, job, folder, todo, threads)
        else:
            outcomes = _here(job, folder, todo, threads)
        _follow(outcomes, folder, len(todo), progress)
    finally:
        manifest.collect()
        manifest.save()
        remove_leftovers(written)
    _report([manifest.shards[shard.output] for shard in todo], len(shards), job, manifest, progress)


def _planned(names: Sequence[str], job: Job, manifest: Manifest) -> list[Shard]:
    model = sha256(dumps(job.model)).hexdigest()
    layout = asdict(job.layout)
    given = layout.pop("rule") | layout | asdict(job.reading)
    given = json.loads(json.dumps(given))  # as the manifest gives them back
    options = {name: value for name, value in given.items() if value not in (None, "", [])}
    inputs = mirrored(names, manifest, job.reading.rejects)
    stamps = in_order(stores.stamp, inputs, stores.REQUESTS)
    shards = [
        Shard(file, name, output_name(file, name, job.layout.format), model, options, stamp)
        for (file, name), stamp in zip(inputs.items(), stamps, strict=True)
    ]
    check_collisions(shards, manifest)
    return shards


def _not_done(shards: list[Shard], manifest: Manifest) -> list[Shard]:
    """Enter each shard in the manifest, as done or as pending, and return the pending ones."""

    def entry(shard: Shard) -> Shard:
        done = manifest.shards.get(shard.output, shard).last_done
        if done is None:
            return shard
        output = f"{manifest.folder}/{shard.output}"
        if done.recipe == shard.recipe and done.output_stamp == stores.stamp(output):
            return done
        return replace(shard, earlier=vars(done))

    entries = list(in_order(entry, shards, stores.REQUESTS))
    manifest.shards |= {shard.output: shard for shard in entries}
    return [shard for shard in entries if shard.status != "done"]


def _make_folders(files: list[str]) -> None:
    """Make the output folders here, so that a worker without the shared disk fails to write."""
    for folder in {Path(file).parent for file in files}:
        if folder.is_file():
            raise TextnnError(f"{folder} is a file, where -o FOLDER/ needs a folder. Name another")
        folder.mkdir(parents=True, exist_ok=True)


def _here(job: Job, folder: str, shards: list[Shard], threads: int) -> Outcomes:
    for shard in shards:
        try:
            yield shard, predict_shard(job, folder, shard, threads)
        except Exception as error:
            cause: BaseException | None = error
            while isinstance(cause, SystemError):  # numba wraps an interrupt in a kernel in this
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            yield shard, error


def _follow(outcomes: Outcomes, folder: str, total: int, progress: Progress) -> None:
    said = set()
    with closing(outcomes), progress.bar("predicting", total, "shard") as advance:
        for shard, outcome in outcomes:
            if isinstance(outcome, BaseException):
                _fail(folder, shard, outcome)
                progress.say(f"Failed: {shard.input}")
            else:
                for note in outcome:  # say which columns were chosen once, and not for every shard
                    if note.startswith(shard.input) and note[len(shard.input) :] not in said:
                        said.add(note[len(shard.input) :])
                        progress.say(note)
            advance(1)


def _fail(folder: str, shard: Shard, error: BaseException) -> None:
    """Record the cause, and what became of any file that has the output's name."""
    cause = error.in_shell if isinstance(error, TextnnError) else f"{type(error).__name__}: {error}"
    cause = cause if shard.input in cause else f"{shard.input}: {cause}"
    output, done = f"{folder}/{shard.output}", shard.last_done
    try:
        # The old output is stale, and could be taken for this run's.
        if done and done.source != shard.source:
            ours = [output, done.rejects] if done.counts.get("rejected") else [output]
            moved = [stores.set_aside(file) for file in ours if file and stores.stamp(file)]
            shard = replace(shard, earlier=None)
            if moved:
                cause += f". The earlier output is now {' and '.join(moved)}"
        elif stores.stamp(output):
            origin = "an earlier run's" if done else "not in the manifest"
            cause += f". {output} is {origin}, and stays as it was"
    except TextnnError as refusal:
        cause += f". Also, {refusal.in_shell}"
    leave_receipt(folder, replace(shard, status="failed", error=cause))


def _report(
    tried: list[Shard], total: int, job: Job, manifest: Manifest, progress: Progress
) -> None:
    counts: Counter[str] = Counter()
    for shard in tried:
        counts.update(shard.counts)
    failures = [s.error or f"{s.input}: no receipt arrived" for s in tried if s.status != "done"]
    progress.say(
        f"{counted(total, 'shard')}: {len(tried) - len(failures):,} done, "
        f"{total - len(tried):,} skipped, {len(failures):,} failed. "
        f"{counted(counts['records'], 'record')} read, {counts['written']:,} written, "
        f"{counts['rejected']:,} set aside, {counts['unknown']:,} with nothing that the model knows"
    )
    if counts["malformed"]:
        progress.say(malformed_mails(counts["malformed"]))
    if counts["deleted"]:
        progress.say(deleted_mails(counts["deleted"]))
    for note in coverage_notes(job.model, job.layout.rule, counts):
        progress.say(note)
    if failures:
        heading = f"{counted(len(failures), 'shard')} failed. {manifest.path} has every cause:"
        raise TextnnError("\n".join([heading, *failures[:20]]))
