"""Scores in words, for a terminal and for the report."""

from collections.abc import Iterator, Mapping
from typing import Any

from textnn.evaluation.thresholds import CONFIDENCE
from textnn.model.label_promises import fewest_rows
from textnn.support.mentions import Option
from textnn.support.progress import counted, percentage, some

Found = Mapping[str, Any]

_TITLES = {
    "accuracy": "accuracy",
    "micro_f1": "micro F1",
    "macro_f1": "macro F1",
    "precision_at_1": "precision at 1",
    "calibration_error": "calibration error",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R2",
}
_WORSE_LABELS = 10


def headlines(scores: Found) -> dict[str, Any]:
    """Pick out the main scores, under their names in print."""
    return {title: scores[name] for name, title in _TITLES.items() if name in scores}


def notes(found: Found) -> list[str]:
    """Say what a reader of the scores should know about the rows."""
    unseen = found.get("unseen_labels", {})
    remarks = [
        (found["in_training"], "with a text that is also in the training data"),
        (sum(unseen.values()), f"with a label that the model never saw, as errors: {some(unseen)}"),
        (found["empty_texts"], "with no text" + (", as errors" if "accuracy" in found else "")),
        (found["unknown_texts"], "with nothing that the model knows"),
    ]
    lines = [f"Counted {counted(rows, 'row')} {remark}" for rows, remark in remarks if rows]
    if found["unlabelled_rows"]:
        lines.append(f"Left out {counted(found['unlabelled_rows'], 'row')} with no label")
    return lines


def advice(found: Found) -> str:
    """Name the threshold for the wanted precision, or say why there is none."""
    wanted, point = f"{found['wanted_precision'] * 100:g}%", found["at_wanted_precision"]
    if point:
        said = (
            f"For {wanted} precision on new texts, predict with --threshold "
            f"{point['threshold']:g}: {_effect(point, found['rows'])}"
        )
        if under := found["labels_under_precision"]:
            said += f". The answers of {some(under, _WORSE_LABELS)} clearly fall short of it"
        return said
    if not found["too_few_rows"]:
        return f"No threshold reaches {wanted} precision on enough rows: the model is too weak"
    least = fewest_rows(found["wanted_precision"], CONFIDENCE)
    needed = f": it takes at least {least:,} sure answers, and more for each mistake"
    return f"Too few rows to promise {wanted} precision{needed if least else ''}"


def label_advice(found: Found) -> Iterator[str]:
    """Name the threshold for each label of `only`, or say why there is none."""
    for label, own in found.get("only", {}).items():
        ((measure, share),) = own["wanted"].items()
        wanted, rows = f"{share * 100:g}% {measure}", counted(own["rows"], "row")
        if point := own["advised"]:
            flags = Option("only", label).shell + f" --threshold {point['threshold']:g}"
            yield f"For {wanted} on new texts, predict with {flags}: {_measures(point, own)}"
        elif own["rows"] < (least := own["fewest_rows"] or 0):
            yield f"{label!r} has {rows} here. Promising {wanted} takes about {least:,} or more"
        else:
            yield f"No threshold can promise {wanted} for {label!r} on its {rows}"
        if point := own["at_threshold"]:
            yield f"With --threshold {point['threshold']:g}, {label!r} has {_measures(point, own)}"


def _measures(point: Found, label: Found) -> str:
    precision = percentage(point["precision"], point["answers"])
    recall = percentage(point["recall"], label["rows"])
    return f"{precision} precision and {recall} recall on these rows"


def _effect(point: Found, rows: int) -> str:
    effect = f"it labels {percentage(point['coverage'], rows)} of these rows"
    if point["answers"]:
        effect += f", with {_precision(point)} precision"
    if point["unseen_rows"]:
        those = "of those with a label that the model never saw"
        effect += f", and turns away {_turned_away(point)} {those}"
    return effect


def _precision(point: Found) -> str:
    return percentage(point["accuracy"], point["answers"])


def _turned_away(point: Found) -> str:
    return percentage(point["unseen_turned_away"], point["unseen_rows"])


def comparison(found: Found) -> Iterator[str]:
    """Say how the model stands against the old one, if there is one."""
    if not (against := found.get("against")):
        return
    low, high = against["interval"]
    verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
    yield (
        f"Against the old model: {_TITLES[against['score']]} {against['old']:.4f} -> "
        f"{against['new']:.4f}, {against['difference']:+.4f} "
        f"(95% interval {low:+.4f} to {high:+.4f}): {verdict}"
    )
    if seen := against["in_training"]:
        yield f"  the old model was trained on {counted(seen, 'row')} of these, which flatters it"
    if renamed := against.get("renamed"):
        yield f"  both are scored with the old model's renaming of {some(renamed)}"
    worse = against.get("worse_labels", [])
    for one in worse[:_WORSE_LABELS]:
        rows = counted(one["support"], "row")
        yield f"  worse: {one['label']}, F1 {one['old_f1']:.3f} -> {one['new_f1']:.3f} on {rows}"
    if worse[_WORSE_LABELS:]:
        yield f"  and {len(worse) - _WORSE_LABELS:,} more with a smaller fall"
    if lost := against.get("lost_labels"):
        yield f"  lost: {some(lost, _WORSE_LABELS)}, which only the old model has"


def as_text(found: Found) -> Iterator[str]:
    """Lay the results out for a terminal, with the headline scores last, where the eye lands."""
    targets = found.get("targets", {})
    for name, own in targets.items() or [(None, found)] * ("per_label" in found):
        yield from [f"Target {name!r}"] if name else []
        yield from _tables(own)
        yield advice(own)
        if point := own["at_threshold"]:
            yield f"With --threshold {point['threshold']:g}, {_effect(point, own['rows'])}"
        yield ""
    yield from label_advice(found)
    yield from notes(found)
    yield from comparison(found)
    for name, own in targets.items():
        yield f"{name}: accuracy {own['accuracy']:.4f}, macro F1 {own['macro_f1']:.4f}"
    yield f"{'rows':18}{found['rows']:,}"
    for title, score in headlines(found).items():
        yield f"{title:18}{score:.4f}" if not 0 < abs(score) < 1e-3 else f"{title:18}{score:.3g}"


def _tables(found: Found) -> Iterator[str]:
    yield "precision  recall      F1    rows  label"
    for name, scores in found["per_label"].items():
        yield "{precision:9.3f} {recall:7.3f} {f1:7.3f} {support:7,}  ".format(**scores) + name
    if found["confusions"]:
        yield "\nCommonest confusions (label -> predicted)"
        yield from ("{rows:9,}  {label} -> {predicted}".format(**c) for c in found["confusions"])
    unseen = any(point["unseen_rows"] for point in found["coverage"])
    yield "\nthreshold  coverage  precision" + ("  unseen labels turned away" if unseen else "")
    for point in found["coverage"]:
        coverage = percentage(point["coverage"], found["rows"])
        line = f"{point['threshold']:9.4f} {coverage:>9} {_precision(point):>10}"
        yield line + (f" {_turned_away(point):>9}" if unseen else "")
