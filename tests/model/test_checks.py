"""Model files with a right checksum, whose parts do not fit."""

import math
from copy import deepcopy
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from conftest import FORMATS

from textnn.model import file
from textnn.model.model import assembled, loads
from textnn.support.errors import TextnnError

MODELS = ["1/regression", "2/multiclass", "2/multilabel", "2/encoded", "3/records", "5/targets"]


def stored(name):
    """Lay out any format as the current one does, with no array left under its old name."""
    facts, arrays = file.unpacked((FORMATS / f"{name}.textnn").read_bytes(), name)
    del facts["format"]
    return facts, {k: v for k, v in arrays.items() if not k.startswith(("terms.", "vectors."))}


def opens(facts, arrays):
    try:
        assembled(file.Contents(facts, arrays), "model")
    except TextnnError:
        return False
    return True


def spoiled(name, array):
    yield "another axis", array[..., None]
    if array.dtype.kind == "f":
        for value in np.nan, np.inf:
            yield value, np.append(array.ravel()[1:], array.dtype.type(value)).reshape(array.shape)
    if not name.endswith("fingerprints"):  # any number of them will do
        yield "a row less", array[:-1]
    if array.ndim == 2:
        yield "a column less", array[:, :-1]
        yield "another type", array.astype(np.int32)


@pytest.mark.parametrize("name", MODELS)
def test_no_array_may_be_misshapen_or_hold_what_is_not_finite(name):
    facts, arrays = stored(name)
    assert opens(facts, arrays)
    missed = [
        (key, how, changed)
        for key, array in arrays.items()
        for how, changed in spoiled(key, array)
        if opens(facts, arrays | {key: changed})
    ]
    # The rest shows only once the encoder runs, and then as a message.
    for key, how, changed in missed:
        assert key.startswith("averages.1.") and name == "2/encoded", (key, how)
        with pytest.raises(TextnnError, match="encoder"):
            loads(file.packed(file.Contents(facts, arrays | {key: changed}))).transform(["a " * 99])


def numbers(value, path=()):
    if isinstance(value, float):
        yield path
    elif isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from numbers(value[key], (*path, key))


def with_fact(facts, path, change):
    facts = deepcopy(facts)
    holder = reduce(getitem, path[:-1], facts)
    holder[path[-1]] = change(holder[path[-1]])
    return facts


@pytest.mark.parametrize("name", [*MODELS, "2/regression"])
@pytest.mark.parametrize("value", [math.nan, math.inf, "1"])
def test_each_number_among_the_facts_must_be_one(name, value):
    facts, arrays = stored(name)
    paths = [path for path in numbers(facts) if path[0] != "about"]
    assert paths
    assert [path for path in paths if opens(with_fact(facts, path, lambda _: value), arrays)] == []


@pytest.mark.parametrize(
    ("name", "path", "change"),
    [
        ("2/multiclass", ["labels"], lambda labels: labels[1:]),
        ("2/multiclass", ["labels"], lambda labels: ["new", *labels]),
        ("2/multiclass", ["labels"], lambda labels: [labels[1], *labels[1:]]),
        ("2/multiclass", ["labels"], lambda labels: "abcdef"),
        ("2/multiclass", ["averages"], lambda averages: averages[:1]),
        ("2/multiclass", ["averages"], lambda averages: []),
        ("2/multiclass", ["averages", 0, "words"], lambda words: 10**6),
        ("2/multiclass", ["averages", 0, "group_weights"], lambda weights: weights[1:]),
        ("2/multiclass", ["mlp", "activation"], lambda _: "gelu"),
        ("2/multiclass", ["task", "name"], lambda _: "regression"),
        ("2/multilabel", ["task", "threshold"], lambda _: 7.0),
        ("2/regression", ["task", "spread"], lambda _: 0.0),
        ("2/encoded", ["second", "fast_weight"], lambda _: [0.5, 0.5]),
        ("2/encoded", ["second", "mode"], lambda _: "sometimes"),
        ("2/encoded", ["averages"], lambda averages: averages[:1]),
        ("2/encoded", ["averages", 1, "encoder", "layers"], lambda layers: layers - 1),
        ("3/records", ["task", "owners"], lambda owners: owners[::-1]),
        ("3/records", ["task", "target_names"], lambda names: names[1:]),
        ("3/records", ["task", "hierarchies", 0, 1, 0, 1], lambda _: 8),
        ("3/records", ["task", "hierarchies", 0, 1, 0, 1], lambda _: 99),
        ("3/records", ["input_columns", "categories"], lambda _: []),
        ("3/records", ["input_columns", "marks"], lambda _: []),
    ],
)
def test_facts_that_do_not_fit_the_arrays_get_one_message(cli, name, path, change):
    facts, arrays = stored(name)
    contents = file.Contents(with_fact(facts, path, change), arrays)
    Path("model.textnn").write_bytes(file.packed(contents))
    for command in "predict", "info":
        assert "Copy or train it again" in cli(command, input="my card", status=1).stderr
