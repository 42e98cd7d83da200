"""What a request may hold, and the OpenAPI description of it and of the answers."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Container
from dataclasses import fields
from functools import cached_property
from math import isfinite
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from starlette.exceptions import HTTPException

from textnn import __version__
from textnn.support.options import CLASHES_WITHOUT_ONLY, RULE_CLASHES, Rule

MAX_TEXTS = 100_000
MAX_PAIRS = 250_000  # of a label and its probability, in one answer
IDLE_SECONDS = 30  # the longest pause within a request's body, or in taking an answer

_JSON = "application/json"
_MAX_VALUES = MAX_TEXTS + 100
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]")
_SPECS = {option.name: option.metadata["spec"] for option in fields(Rule)}
_Label = str | int | float | bool
_Labels = _Label | Annotated[list[_Label], Field(fail_fast=True)]


def _option(name: str) -> Any:
    spec = _SPECS[name]
    bounds: dict[str, Any] = {"ge": spec.low, "le": spec.high}
    limits = {relation: bound for relation, bound in bounds.items() if isfinite(bound)}
    return Field(None, description=spec.help, **limits)


class Query(BaseModel):
    """The texts or the records to label. The other keys are the flags of `textnn predict`."""

    # `parsed` refuses the first unknown key, where pydantic would word an error for each of them.
    model_config = ConfigDict(strict=True, extra="allow", allow_inf_nan=False)

    texts: Annotated[list[str], Field(max_length=MAX_TEXTS, fail_fast=True)] | None = None
    records: Annotated[list[dict[str, Any]], Field(max_length=MAX_TEXTS, fail_fast=True)] | None = (
        None
    )
    k: int | None = _option("k")
    threshold: float | None = _option("threshold")
    precision: float | None = _option("precision")
    recall: float | None = _option("recall")
    only: _Labels | None = _option("only")
    score: _Labels | None = _option("score")
    all_scores: bool | None = _option("all_scores")

    @cached_property
    def rule(self) -> Rule:
        return Rule(**{name: x for name in _SPECS if (x := getattr(self, name)) is not None})

    @property
    def inputs(self) -> list[Any]:
        return self.texts or self.records or []

    @field_validator("k", mode="before")
    @classmethod
    def _whole(cls, k: Any) -> Any:
        """JSON has one kind of number, and some languages write 2 as 2.0."""
        return int(k) if isinstance(k, float) and k.is_integer() else k


def parsed(body: bytes) -> Query:
    # The parser holds the GIL, and would spend seconds on millions of tiny values.
    if len(body) > _MAX_VALUES:
        structure = _STRING.sub(b"", body, _MAX_VALUES)
        if sum(map(structure.count, b",[{")) > _MAX_VALUES:
            raise HTTPException(413, f"too many values: send at most {MAX_TEXTS} texts or cells")
    try:
        query = _validated(body.removeprefix(BOM_UTF8))
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        key, *inside = first["loc"] or ["the body"]
        place = str(key) + "".join(f"[{part}]" for part in inside if isinstance(part, int))
        status = {"json_invalid": 400, "too_long": 413}.get(first["type"], 422)
        raise HTTPException(status, f"{place}: {first['msg']}") from None
    for key in query.model_extra or ():
        raise HTTPException(422, f"{key:.60}: no such key. Use {', '.join(Query.model_fields)}")
    if (query.texts is None) == (query.records is None):
        raise HTTPException(422, "texts: give this key or else records")
    return query


def _validated(body: bytes) -> Query:
    try:
        return Query.model_validate_json(body)
    except ValidationError as error:
        if error.errors(include_input=False)[0]["type"] != "json_invalid":
            raise
        if not _SURROGATE.search(body):
            raise
    # JavaScript and Java leave half an emoji where they cut a text. Only Python's parser takes it.
    try:
        value = json.loads(body.decode(errors="surrogatepass"))
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body: Invalid JSON: {error}") from None
    return Query.model_validate(value)


def check_address(keys: Container[str]) -> None:
    """Refuse our keys in the query string, where they would be ignored. Others may be a proxy's."""
    for key in Query.model_fields:
        if key in keys:
            raise HTTPException(422, f"{key}: put this key in the JSON body, not in the address")


def openapi(model: dict[str, Any], max_body: int) -> dict[str, Any]:
    """Describe the routes for the model with this `info`."""
    labels, query = model["labels"], _query_schema(model)
    prediction: dict[str, Any]
    if targets := model["targets"]:
        answers = [
            _record(
                target={"const": target},
                label={"enum": [*own, None]},
                probability=_PROBABILITY | {"type": ["number", "null"]},
            )
            for target, own in targets.items()
        ]
        described = "One for each target, with nulls for no answer; or else the labels named."
        prediction = {"type": "array", "items": {"oneOf": answers}, "description": described}
    elif labels:
        pair = _record(label={"enum": labels}, probability=_PROBABILITY)
        prediction = {"type": "array", "items": pair, "description": "Best first; [] is no answer."}
    else:
        prediction = {"type": ["number", "null"], "description": "Null for an empty text."}
    refusals = {
        "400": "The body is not JSON in UTF-8.",
        "408": f"The body stopped arriving for {IDLE_SECONDS} seconds.",
        "413": f"The body is over {max_body:,} bytes or {MAX_TEXTS:,} texts, "
        f"or the answer would hold over {MAX_PAIRS:,} labels.",
        "422": "A key or a value is wrong, or does not go with another or with this model.",
        "503": "The server holds too many large requests, or was forced to stop. Try again.",
    }
    name = {"type": "string", "description": "The start of the SHA-256 of the model's file."}
    answer = _record(model=name, predictions={"type": "array", "items": prediction})
    promise = _record(**dict.fromkeys(["threshold", "precision", "recall"], _PROBABILITY))
    answer["properties"]["promises"] = {
        "type": "object",
        "additionalProperties": promise,
        "description": "For each label of `only`: one share is promised, and the other expected.",
    }
    predict = _operation("predict", "One prediction for each text, in order.", answer)
    predict["requestBody"] = {"required": True, **_content(query)}
    predict["responses"] |= {status: _refusal(cause) for status, cause in refusals.items()}
    health = _operation("health", "The server is up.", _record(status={"const": "ok"}))
    info = _operation("info", "What `textnn info --json` shows, and `server`.", {"type": "object"})
    metrics = _operation("metrics", "Counts for Prometheus.", {"type": "string"}, "text/plain")
    return {
        "openapi": "3.1.0",
        "info": {"title": "textnn", "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/health": {"get": health},
            "/info": {"get": info},
            "/metrics": {"get": metrics},
        },
    }


def _query_schema(model: dict[str, Any]) -> dict[str, Any]:
    """Narrow a query to what the model takes."""
    query = Query.model_json_schema()
    keys, unset = query["properties"], {"type": "null"}
    label = {"enum": model["labels"]}
    for name in "only", "score":
        keys[name]["anyOf"] = [label, {"type": "array", "items": label, "minItems": 1}, unset]
    if not (model["highest_precision"] and model["validation"]):
        keys["precision"] = keys["recall"] = unset
    if not model["labels"]:
        keys |= dict.fromkeys(_SPECS, unset)
    if model["targets"]:
        keys["k"] = {"enum": [1, None]}
    keys["records"]["anyOf"][0] |= _records_schema(model)
    if model["input_columns"]:
        keys["texts"]["anyOf"][0]["maxItems"] = 0
    given = {"not": unset}
    query["oneOf"] = [_record(texts=given), _record(records=given)]
    no_label = {"properties": {"only": unset}}
    no_floor = {"properties": dict.fromkeys(["threshold", "precision", "recall"], unset)}
    too_high = {"type": "number", "exclusiveMinimum": model["highest_precision"] or 0}
    given_as = dict.fromkeys(_SPECS, given) | {"all_scores": {"const": True}}

    def both(pair: tuple[str, str]) -> dict[str, Any]:
        return _record(**{name: given_as[name] for name in pair})

    clashes = [
        *map(both, RULE_CLASHES),
        *({"allOf": [both(x), no_label]} for x in CLASHES_WITHOUT_ONLY),
        _record(precision=given, k={"type": "integer", "minimum": 2}),
        {"allOf": [_record(precision=too_high), no_label]},
        {"allOf": [_record(recall=given), no_label]},
        {"allOf": [_record(only=given), no_floor]},
    ]
    return query | {"additionalProperties": False, "not": {"anyOf": clashes}}


def _records_schema(model: dict[str, Any]) -> dict[str, Any]:
    inputs = model["input_columns"] or {"categories": [], "numbers": []}
    kinds = {
        "A text.": (model["text_columns"] or ["text"], ["string", "null"]),
        "A category.": (inputs["categories"], ["string", "number", "boolean", "null"]),
        "A number, or one as a spreadsheet writes it.": (
            inputs["numbers"],
            ["number", "string", "null"],
        ),
    }
    columns = {
        name: {"type": types, "description": description}
        for description, (names, types) in kinds.items()
        for name in names
    }
    described = "A key that some records lack is empty there. One that all lack is an error."
    return {"items": {"type": "object", "properties": columns}, "description": described}


def _operation(name: str, gives: str, schema: dict[str, Any], media: str = _JSON) -> dict[str, Any]:
    responses = {
        "200": {"description": gives, **_content(schema, media)},
        "403": _refusal("The Host header holds a name that `--allow-host` has not allowed."),
    }
    return {"operationId": name, "responses": responses}


def _refusal(cause: str) -> dict[str, Any]:
    return {"description": cause, **_content(_record(error={"type": "string"}))}


def _content(schema: dict[str, Any], media: str = _JSON) -> dict[str, Any]:
    return {"content": {media: {"schema": schema}}}


def _record(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
