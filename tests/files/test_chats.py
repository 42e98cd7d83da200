"""Chats as they are written for fine-tuning: the user's turns are the text, the last the label."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import label_rows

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
    return label_rows(batches)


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
    "nested": lambda text, label: {"body": {"model": "m", "messages": chat(text, label)}},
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
    assert rows(path) == [(("billing",), "Refund me"), (None, "Hello again")]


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


CALL = {"id": "c1", "type": "function", "function": {"name": "find_order", "arguments": "{}"}}
WITH_TOOLS = {
    "OpenAI": lambda text, label: [
        *turns(("user", text)),
        {"role": "assistant", "tool_calls": [CALL]},
        *turns(("tool", f"queue={label}"), ("assistant", label)),
    ],
    "Responses": lambda text, label: [
        *turns(("user", [{"type": "input_text", "text": text}])),
        {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "function_call_output", "output": label},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": label}],
        },
    ],
    "Anthropic": lambda text, label: turns(
        ("user", text),
        ("assistant", [{"type": "text", "text": "Let me look."}, {"type": "tool_use"}]),
        ("user", [{"type": "tool_result", "content": parts(label)}]),
        ("assistant", [{"type": "thinking", "thinking": "Hm."}, *parts(label)]),
    ),
    "Gemini": lambda text, label: turns(
        ("user", [{"text": text}]),
        ("model", [{"functionCall": {"name": "find_order"}}]),
        ("user", [{"functionResponse": {"response": {"content": label}}}]),
        ("model", [{"text": "Hm.", "thought": True}, {"text": label}]),
        content="parts",
    ),
    "in tags": lambda text, label: turns(
        ("user", text),
        ("assistant", "<tool_call>{}</tool_call>"),
        ("user", f"<tool_response>{label}</tool_response>"),
        ("assistant", f"<think>\nHm.\n</think>\n\n{label}"),
    ),
}


@pytest.mark.parametrize("shape", WITH_TOOLS)
def test_tools_and_reasoning_are_neither_text_nor_label(shape):
    chats = [WITH_TOOLS[shape](text, label) for (label,), text in ROWS]
    unfinished = chats[0][:2]
    path = save({"messages": one} for one in [*chats, unfinished])
    assert rows(path) == [*ROWS, (None, ROWS[0][1])]


@pytest.mark.parametrize("ending", ["tsv", "csv", "xlsx", "parquet"])
def test_a_table_to_fill_in_still_holds_chats(cli, model_path, ending):
    path = save({"label": x, "messages": chat(text, "I will pass it on.")} for (x,), text in ROWS)
    cli("predict", path, "-m", model_path, "--least-sure", 9, "-o", f"out.{ending}")
    assert sorted(rows(f"out.{ending}")) == ROWS[:2]


def test_the_chats_in_a_table_that_an_earlier_release_wrote():
    with Path("a.csv").open("w", newline="") as file:
        cells = ([x, "|".join(map(json.dumps, chat(text, "Wait.")))] for (x,), text in ROWS)
        csv.writer(file).writerows([["label", "messages"], *cells])
    assert rows("a.csv") == ROWS
