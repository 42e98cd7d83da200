"""Chats as they are written for fine-tuning: the user's turns are the text, the last the label."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textnn.files.reading import LabelOptions, Reader, ReadOptions
from textnn.support.errors import TextnnError

ROWS = [(("billing",), "I was charged twice"), (("login",), "My password is gone")] * 2


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def turns(*said, role="role", content="content"):
    return [{role: who, content: what} for who, what in said]


def chat(text, label):
    return turns(("system", "Say billing or login."), ("user", text), ("assistant", label))


def save(records, name="a.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def rows(path, text_column=(), trained=((), ()), **options):
    reader = Reader(ReadOptions(text_column=text_column), print)
    batches = reader.labelled([path], LabelOptions(**options), *trained)
    return [row for batch in batches for row in zip(batch.labels, batch.texts, strict=True)]


def parts(text):
    return [{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": "x"}}]


SHAPES = {
    "messages": lambda text, label: {"messages": chat(text, label)},
    "some with a system turn": lambda text, label: {
        "messages": chat(text, label)[len(label) > 5 :]
    },
    "other columns": lambda text, label: {"id": text, "from": "x", "messages": chat(text, label)},
    "parts": lambda text, label: {"messages": chat(parts(text), parts(label))},
    "bare": chat,
    "from and value": lambda text, label: {
        "conversations": turns(("human", text), ("gpt", label), role="from", content="value")
    },
    "contents": lambda text, label: {
        "contents": turns(("user", parts(text)), ("model", parts(label)), content="parts")
    },
    "prompt and completion": lambda text, label: {
        "prompt": chat(text, label)[:2],
        "completion": chat(text, label)[2:],
    },
    "a label beside it": lambda text, label: {"messages": chat(text, "Wait."), "label": label},
    "several turns": lambda text, label: {
        "messages": chat(text.split(" ", 1)[0], "Go on.") + chat(text.split(" ", 1)[1], label)[1:]
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_chat_needs_no_options(shape):
    path = save(SHAPES[shape](text, label) for (label,), text in ROWS)
    assert rows(path) == ROWS
    [batch] = Reader(ReadOptions(), print).labelled([path], LabelOptions())
    assert rows(path, trained=(batch.text_columns, batch.label_columns)) == ROWS
    assert next(Reader(ReadOptions(), print).texts([path])).texts == [text for _, text in ROWS]


def test_chats_in_other_formats():
    chats = [chat(text, label) for (label,), text in ROWS]
    pq.write_table(pa.table({"messages": chats}), "a.parquet")
    Path("a.json").write_text(json.dumps([{"messages": one} for one in chats], indent=1))
    with Path("a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["messages"], *([json.dumps(one)] for one in chats)])
    assert rows("a.parquet") == rows("a.json") == rows("a.csv") == ROWS
    assert rows(save([{"messages": chats[0]}], "one.json")) == ROWS[:1]


def test_a_chat_that_the_user_ends_has_no_label():
    unanswered = chat("Hello", "Go on.") + turns(("user", "again"))
    path = save([{"messages": chat("Refund me", "billing")}, {"messages": unanswered}])
    assert rows(path) == [(("billing",), "Refund me"), ((), "Hello again")]


def test_a_path_chooses_turns_by_role():
    path = save({"messages": chat(text, json.dumps({"team": x}))} for (x,), text in ROWS)
    assert rows(path, label_column="messages.assistant.team") == ROWS
    [(_, text), *_] = rows(
        path, ("messages.system", "messages.user"), label_column="messages.assistant.team"
    )
    assert text == f"Say billing or login. {ROWS[0][1]}"


def test_a_guessed_text_never_holds_the_label():
    path = save({"messages": chat(text, label)} for (label,), text in ROWS)
    assert rows(path, label_column="messages.2.content") == ROWS
    with Path("a.csv").open("w", newline="") as file:
        cells = ([json.dumps({"body": text, "queue": label})] for (label,), text in ROWS)
        csv.writer(file).writerows([["text"], *cells])
    assert rows("a.csv", label_column="text.queue") == ROWS
    for column, wrap in ("turns.1.content", lambda x: {"content": x}), ("turns.1", str):
        path = save({"turns": [wrap(text), wrap(label)]} for (label,), text in ROWS)
        with pytest.raises(TextnnError, match="--text-column"):
            rows(path, label_column=column)
