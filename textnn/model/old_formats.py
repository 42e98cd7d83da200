"""Converts the facts and arrays of earlier formats to the current layout.

Old pickles hold such files, and name the function that opens them: `textnn.storage.loads` or
`textnn.model.model.loads`. Both names have to stay.
"""

from typing import Any

from textnn.averages.base import Arrays

Facts = dict[str, Any]


def convert(facts: Facts, arrays: Arrays) -> None:
    """Convert in place. `facts["format"]` goes on saying how the file was written."""
    if facts["format"] == 1:
        _from_format_1(facts, arrays)
    if facts["format"] <= 4:  # formats 2 to 4 share one layout
        _from_format_4(facts, arrays)


def _from_format_1(facts: Facts, arrays: Arrays) -> None:
    """It had fixed keys for two averages, and a regression's scale was folded into the MLP."""
    threshold = facts.pop("threshold")
    facts["task"] = {"name": facts["task"]} | ({"threshold": threshold} if threshold else {})
    facts["mlp"], facts["averages"] = {"activation": facts.pop("activation")}, []
    for kind, key, prefix in (
        ("learned", "vocabulary", "terms."),
        ("word_vectors", "vectors", "vectors."),
    ):
        if key in facts:
            for name in [name for name in arrays if name.startswith(prefix)]:
                _rename(arrays, name, name.replace(prefix, f"averages.{len(facts['averages'])}."))
            facts["averages"].append({"kind": kind, **facts.pop(key)})
    about = facts["about"]
    about["labelling"] = about.get("labelling", {}) | {"label_case": about.get("label_case")}
    # It kept the label columns only as the user had given them, by name or by position.
    given = about["labelling"].get("label_column") or ()
    about["label_columns"] = [name for name in given if not name.isdecimal()]


def _from_format_4(facts: Facts, arrays: Arrays) -> None:
    second = facts.get("second", {})
    for task in facts["task"], second.get("fast_task", {}):
        _rename(task, "columns", "target_names")
        if "hierarchies" in task:
            task["reconciled"] = False
    for mlp in facts["mlp"], second:
        _rename(mlp, "bend", "saturation")
    # Up to 0.3.0 there was one set of thresholds, measured on each text's top label.
    has_one_set = "promises" in arrays and "promises.new" not in arrays
    facts["top_label_only"] = has_one_set and facts["task"]["name"] == "multilabel"
    if has_one_set:
        _rename(arrays, "promises", "promises.new")


def _rename(named: dict[str, Any], old: str, new: str) -> None:
    if old in named:
        named[new] = named.pop(old)
