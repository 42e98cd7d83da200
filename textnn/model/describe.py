"""The facts about a model or a vector file that `info` shows."""

from dataclasses import asdict
from typing import Any

from textnn.files.opening import open_input
from textnn.model import file
from textnn.model.model import Model, assembled
from textnn.tasks.multitarget import END
from textnn.vectors.formats import read_vectors

_SHOWN_WORDS = 10


def describe(path: str) -> dict[str, Any]:
    if not _is_model(path):
        vectors = read_vectors(path, max_numbers=100_000)
        first = vectors.words[:_SHOWN_WORDS]
        return {"kind": "vectors", "width": vectors.table.shape[1], **vectors.made, "first": first}
    contents = file.unpacked(file.read(path), path)
    return described(assembled(contents, path), contents)


def described(model: Model, contents: file.Contents) -> dict[str, Any]:
    facts = {
        "kind": "model",
        "format": contents.facts["format"],
        "tokenizer": contents.facts["tokenizer"],
        "task": model.task.name,
        "labels": model.task.names(model.labels) if model.task.target_names else model.labels,
        "targets": _targets(model),
        "input_columns": model.inputs and asdict(model.inputs),
        "threshold": model.task.cutoff,
        "highest_precision": model.promises and model.promises.highest,
        "html": model.html,
        "mail": list(model.mail),
        "averages": [average.kind for average in model.averages],
        "words_with_vectors": 0,
    }
    for average in model.averages:
        facts |= average.described()
    about = model.about.as_json()
    del about["history"]
    if len(named := model.about.labelling.label_column) < 2:
        about["labelling"]["label_column"] = named[0] if named else None
    return facts | about | {"label_case": model.about.labelling.label_case}


def _targets(model: Model) -> dict[str, list[Any]] | None:
    named = (target for target in model.task.targets if target.name)
    return {one.name: [x for x in model.labels[one.block] if x != END] for one in named} or None


def _is_model(path: str) -> bool:
    if ".textnn" in path.rpartition("/")[2]:
        return True
    with open_input(path) as opened:
        return file.looks_like_one(opened.stream.read(10))
