"""Keeps other programs' Parquet metadata correct when columns are added."""

import json
from typing import Any

# These keys hold a second copy of the schema, which their readers trust over the file's own. They
# are dropped, or those readers would miss the added columns.
_SECOND_SCHEMAS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
    b"parquet.proto.",
    b"thrift.",
)


def with_true_notes(schema: Any) -> Any:
    given = schema.metadata or {}
    notes = {key: note for key, note in given.items() if not key.startswith(_SECOND_SCHEMAS)}
    if b"pandas" in notes:
        try:
            notes[b"pandas"] = _for_pandas(json.loads(notes[b"pandas"]), schema)
        except (ValueError, KeyError, TypeError):
            del notes[b"pandas"]
    return schema.with_metadata(notes) if notes else schema.remove_metadata()


def _for_pandas(note: dict[str, Any], schema: Any) -> str:
    """Add the new columns to pandas' metadata, which it needs for indexes and nullable integers."""
    known = {column.get("field_name", column["name"]) for column in note["columns"]}
    for field in schema:
        if field.name not in known:
            is_number = field.type == "double"
            note["columns"].append(
                {
                    "name": field.name,
                    "field_name": field.name,
                    "pandas_type": "float64" if is_number else "object",
                    "numpy_type": "float64" if is_number else "object",
                    "metadata": None,
                }
            )
    note["column_indexes"] = []  # it may say that every column's name is a number, or a pair
    return json.dumps(note)
