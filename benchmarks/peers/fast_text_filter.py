"""A streaming script on fastText's package, which keeps the records that pass for one label.

MODEL INPUT OUTPUT LABEL THRESHOLD    gzipped JSON Lines or Parquet, whose texts are split already
"""

import gzip
import json
import sys
from itertools import compress, islice
from typing import Any

import fasttext

_BATCH = 1000


def passing(model: Any, texts: list[str], label: str, threshold: float) -> list[bool]:
    return [f"__label__{label}" in own for own in model.predict(texts, -1, threshold)[0]]


def filter_lines(model: Any, source: str, output: str, *rule: Any) -> None:
    with gzip.open(source) as lines, gzip.open(output, "wb", compresslevel=1) as kept:
        while some := list(islice(lines, _BATCH)):
            texts = [json.loads(line)["text"] for line in some]
            kept.write(b"".join(compress(some, passing(model, texts, *rule))))


def filter_parquet(model: Any, source: str, output: str, *rule: Any) -> None:
    from pyarrow import parquet

    file = parquet.ParquetFile(source)
    with parquet.ParquetWriter(output, file.schema_arrow) as kept:
        for batch in file.iter_batches(_BATCH):
            kept.write(batch.filter(passing(model, batch["text"].to_pylist(), *rule)))


if __name__ == "__main__":
    path, source, output, label, threshold = sys.argv[1:]
    work = filter_parquet if source.endswith(".parquet") else filter_lines
    work(fasttext.load_model(path), source, output, label, float(threshold))
