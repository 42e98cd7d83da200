"""What /metrics counts, for Prometheus."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import prometheus_client as prometheus
from prometheus_client.exposition import choose_encoder
from starlette.responses import Response

MAX_LABELS = 1000  # each is a series of its own, for as long as the server runs
_OTHER_LABELS = "(other)"
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

Outcome = tuple[str, str | None]  # a target, or "" if there is only one; a label, or no answer


def outcomes(predictions: list[Any], task: str, with_labels: bool) -> Iterator[Outcome]:
    """Yield the (target, label) pairs to count. For a multi-class model, only the top label."""
    for prediction in predictions:
        if prediction is None or prediction == []:
            yield "", None
        elif isinstance(prediction, list):
            for one in prediction[:1] if task == "multiclass" else prediction:
                if one["label"] is None:
                    yield one["target"], None
                elif with_labels:
                    yield one.get("target", ""), str(one["label"])


class Metrics:
    """The counts go on when the model is replaced, and no request can name a new series."""

    def __init__(self, held_bytes: Callable[[], int]) -> None:
        prometheus.disable_created_metrics()  # they would double the series
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)

        def metric(kind: Any, name: str, meaning: str, *keys: str, **more: Any) -> Any:
            return kind(name, meaning, keys, "textnn", registry=self._registry, **more)

        counter, histogram = prometheus.Counter, prometheus.Histogram
        requests = metric(counter, "requests", "Requests that have ended.", "route", "status")
        seconds = metric(
            histogram, "request_duration_seconds", "Time to answer.", "route", buckets=_SECONDS
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._texts = metric(counter, "texts", "Texts and records in answered requests.")
        self._labels = metric(counter, "labels", "Labels given.", "target", "label")
        self._unanswered = metric(counter, "unanswered_texts", "Texts with no answer.", "target")
        self._model = metric(prometheus.Info, "model", "The model that answers now.")
        held = metric(prometheus.Gauge, "held_bytes", "Bodies and answers in hand.")
        held.set_function(held_bytes)
        self._series: dict[Outcome, prometheus.Counter] = {}

    def count_request(self, route: str, status: int, seconds: float) -> None:
        self._requests(route, status).inc()
        self._seconds(route).observe(seconds)

    def count_answer(self, texts: int, found: Counter[Outcome]) -> None:
        self._texts.inc(texts)
        for outcome, count in found.items():
            (self._series.get(outcome) or self._new_series(*outcome)).inc(count)

    def page(self, info: dict[str, Any], accept: str) -> Response:
        self._model.info({"model": info["server"]["model"]})
        # Export a zero first, or Prometheus misses the first increase.
        for target in info["targets"] or [""]:
            self._unanswered.labels(target)
        encode, media_type = choose_encoder(accept)
        return Response(encode(self._registry), media_type=media_type)

    def _new_series(self, target: str, label: str | None) -> prometheus.Counter:
        if label is None:
            return self._unanswered.labels(target)
        if len(self._series) >= MAX_LABELS:
            return self._labels.labels(target, _OTHER_LABELS)
        return self._series.setdefault((target, label), self._labels.labels(target, label))
