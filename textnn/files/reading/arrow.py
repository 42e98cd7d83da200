"""Values and rows out of Arrow data, for the types that pyarrow itself gives up on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

import pyarrow as pa


@dataclass(frozen=True)
class FineTime:
    """A moment or a duration with nanoseconds, for which Python's own types have no room."""

    coarse: datetime | time | timedelta
    nanoseconds: int

    def isoformat(self, separator: str = "T") -> str:
        if isinstance(self.coarse, timedelta):
            text = f"{self.coarse}{'' if self.coarse.microseconds else '.000000'}"
        else:
            text = self.coarse.isoformat(timespec="microseconds").replace("T", separator)
        end = text.index(".") + 7  # a time zone may follow
        return f"{text[:end]}{self.nanoseconds:03}{text[end:]}"

    def __str__(self) -> str:
        return self.isoformat(" ")


def values(array: Any) -> list[Any]:
    """A column as Python values, the same with pandas installed as without."""
    coarse = _retyped(array.type, _in_microseconds)
    if coarse != array.type:
        exact = _retyped(array.type, lambda kind: pa.int64() if _is_fine(kind) else kind)
        return _refined(array.cast(coarse, safe=False).to_pylist(), array.cast(exact).to_pylist())
    try:
        return array.to_pylist()
    except OverflowError:  # a year outside 1 to 9999
        as_text = _retyped(array.type, lambda k: pa.string() if pa.types.is_temporal(k) else k)
        return array.cast(as_text).to_pylist()


def taken(batch: Any, keep: Sequence[int]) -> Any:
    """The rows at these positions, with their types."""
    if list(keep) == list(range(len(keep))):
        return batch[: len(keep)]
    plain = without_views(batch)
    rows = plain.take(list(keep))
    return rows if plain is batch else rows.cast(batch.schema)


def without_views(batch: Any) -> Any:
    """Cast string and binary views to plain types. Views lack `take`, and a slice's true size."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    fields = [f.with_type(_retyped(f.type, lambda k: plain.get(k, k))) for f in batch.schema]
    return batch if fields == list(batch.schema) else batch.cast(pa.schema(fields))


def _retyped(kind: Any, change: Callable[[Any], Any]) -> Any:
    """The type with each of its leaves changed."""
    fields = [kind.field(at) for at in range(kind.num_fields)]
    inner = [field.with_type(_retyped(field.type, change)) for field in fields]
    if pa.types.is_struct(kind):
        return pa.struct(inner)
    if pa.types.is_map(kind):
        return pa.map_(*inner[0].type, kind.keys_sorted)
    if pa.types.is_fixed_size_list(kind):
        return pa.list_(inner[0], kind.list_size)
    if pa.types.is_list(kind):
        return pa.list_(inner[0])
    if pa.types.is_large_list(kind):
        return pa.large_list(inner[0])
    return kind if isinstance(kind, pa.BaseExtensionType) else change(kind)


def _is_fine(kind: Any) -> bool:
    return getattr(kind, "unit", None) == "ns"


def _in_microseconds(kind: Any) -> Any:
    if not _is_fine(kind):
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def _refined(coarse: Any, exact: Any) -> Any:
    """Give each time the nanoseconds of the integer that is in its place in `exact`."""
    if isinstance(coarse, datetime | time | timedelta):
        if not isinstance(exact, int) or exact % 1000 == 0:
            return coarse
        if exact < 0 and not isinstance(coarse, time):  # the cast rounded towards zero
            coarse -= timedelta(microseconds=1)
        return FineTime(coarse, exact % 1000)
    if isinstance(coarse, list | tuple):
        return type(coarse)(map(_refined, coarse, exact))
    if isinstance(coarse, dict):
        return {name: _refined(value, exact[name]) for name, value in coarse.items()}
    return coarse
