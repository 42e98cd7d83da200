"""Writes the predictions for files, for the command. Python callers use the model's methods."""

import sys

from textnn.api.inputs import Files, text_batches
from textnn.files.outputs import atomic
from textnn.files.reading import ReadOptions
from textnn.model.model import Model
from textnn.prediction.coverage import coverage_notes
from textnn.prediction.streams import Layout, write_predictions
from textnn.support.progress import SILENT, Progress, counted


def predict_files(
    model: Model,
    files: Files,
    output: str,
    layout: Layout,
    reading: ReadOptions,
    threads: int,
    progress: Progress,
) -> None:
    shares_screen = output == "-" and sys.stdout.isatty()
    with model.reader(reading, progress.say) as reader, atomic(output) as stream:
        bar = SILENT if shares_screen else progress
        batches = text_batches(files, reader, bar, model.about.text_columns)
        if layout.only_passing:
            from textnn.prediction.shards import like_input  # slow to import, and seldom needed

            layout, batches = like_input(layout, batches, reader, files)
        counts = write_predictions(model, batches, layout, stream, threads)
    if layout.only_passing:
        progress.say(f"Kept {counts.written:,} of {counted(counts.records, 'record')}")
    if counts.unknown:
        progress.say(f"{counted(counts.unknown, 'text')} had nothing that the model knows")
    for note in coverage_notes(model, layout.rule, counts.flat()):
        progress.say(note)
