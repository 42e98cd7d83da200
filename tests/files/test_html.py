"""HTML is read as its visible text, and a model that was trained so reads all texts likewise."""

import csv
import gc
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import process_time

import numpy as np
import pytest
from conftest import invoke, sample

import textnn
from textnn.files.reading import Reader, ReadOptions
from textnn.files.reading.mail import Mail
from textnn.files.reading.pages import visible_text, visible_texts
from textnn.serving.answers import ModelAnswers
from textnn.serving.messages import Query

BILL = "I was charged twice"
MENTIONS = ["what does <b> do", "a < b and c > d", "if a<b then", "<b> is bold", "<user> wrote"]


def page(text):
    head = "<head><style>.password {display: block}</style><script>login()</script></head>"
    return f'<!DOCTYPE html><html>{head}<body><p class="account">{text}</p></body></html>'


def read(name, content, **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [text for b in Reader(ReadOptions(**options), print).texts([name]) for text in b.texts]


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        (page("Tom &amp; Jerry&nbsp;&#233;"), "Tom & Jerry é"),
        ("<td>one<td>two</td><li>three<br>four", "one\ntwo\nthree\nfour"),
        ("<b>V</b>ia<!-- x -->gra <a href='y'>now</a>\n  please", "Viagra now please"),
        ('<p hidden>a<p>b<div style="DISPLAY: none">c<b>d</b></div>e', "b\ne"),
        ('<p style="backface-visibility:hidden; --display:none">a', "a"),
        ('<p style="color:red;Visibility: hidden !important">a</p>b', "b"),
        ('<p style="display:none; display:block">a<p hidden style="display:flex">b', "a\nb"),
        ('<p style="visibility:hidden">a<b style="visibility:visible">b</b>c</p>d', "b d"),
        ('<p style="display:none">a<b style="display:inline;visibility:visible">b</b></p>c', "c"),
        ("<p hidden>a<section>b</section>c", "b\nc"),
        ("<p hidden><span>a<div>b</div>c", "b\nc"),
        ("<p>a<span hidden>b<article>c", "a\nc"),
        ("<ul><li hidden><b>a<ul><li>b</ul><li>c</ul>", "c"),
        ("<table><tr><td hidden><div>a<table><tr><td>b</table><td>c</table>", "c"),
        ("<div hidden><p>a<section>b</section></div>c", "c"),
        ("<embed hidden=true src=x>heard", "heard"),
        ("<html><body>a</body></html><p>after", "a\nafter"),
        ('<meta charset="koi8-r">привет', "привет"),
        ("", ""),
        ("<!-- never closed", ""),
    ],
)
def test_visible_text(markup, shown):
    assert visible_text(markup) == shown


def test_deep_nesting_loses_nothing_and_takes_no_time():
    began = process_time()
    assert visible_text("<div>a" * 100_000).count("a") == 100_000
    assert process_time() - began < 5


@pytest.mark.parametrize("stray", ["</span>", "<body>"])
def test_stray_tags_in_a_deep_page_take_no_time(stray):
    began = process_time()
    assert visible_text(f"first{'<b>' * 100_000}{stray * 100_000}<p>last") == "first\nlast"
    assert process_time() - began < 5


def test_a_long_page_is_read_across_its_pieces():
    unit = "<p title='a<b'>x<!-- <p>c -->y<script>a<b</script><i hidden>h<b>h</b></i>é &lt; z</p>"
    assert visible_text(unit * 3000) == "\n".join(["xyé < z"] * 3000)


def test_a_reference_with_endless_digits():
    assert visible_texts([f"a &#{'1' * 5000}; b"]) == ["a \ufffd b"]


def test_threads_do_not_mix_their_pages():
    words = [f"word{number}" for number in range(2000)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(visible_text, (f"{page(w)}<div hidden>" for w in words))) == words


def test_pages_and_mails_leave_nothing_for_the_collector():
    """The commands seldom run it, so that cycles would make memory grow with the input."""
    mail = b"Subject: a\nContent-Type: text/html\n\n" + page(BILL).encode()
    assert Mail(mail, "utf-8").record["body"] == BILL
    gc.collect()
    gc.disable()
    try:
        for _ in range(200):
            Mail(mail, "utf-8")
        assert gc.collect() < 200
    finally:
        gc.enable()


def test_html_files_heed_their_own_charset(cli):
    for charset, word in ("utf-8", "café"), ("iso-8859-1", "café"), ("windows-1251", "привет"):
        content = f'<meta charset="{charset}">\n<p>{word}</p>\n<p>two</p>'.encode(charset)
        assert (
            read("a.html", content) == read("a", content, input_format="html") == [f"{word}\ntwo"]
        )


def test_a_mention_of_markup_is_left_alone(cli):
    lines = [
        *MENTIONS,
        "close it with </b>",
        "<div> lacks its </div>, why?",
        "good<br /><br />film",
    ]
    assert read("a.txt", "\n".join(lines)) == lines
    assert visible_texts(MENTIONS) == MENTIONS
    assert read("a.txt", "\n".join([page(BILL), *MENTIONS])) == [BILL, *MENTIONS]


def test_the_option_overrides(cli):
    assert read("a.txt", page(BILL), html="no") == [page(BILL)]
    assert read("a.txt", "very <i>good</i>\nR&amp;D", html="yes") == ["very good", "R&D"]


@pytest.fixture(scope="module")
def html_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("html") / "html.textnn"
    for name, (texts, labels) in ("train.csv", sample()), ("test.csv", sample("test.tsv")):
        with path.with_name(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [("text", "label"), *zip(map(page, texts), labels, strict=True)]
            )
    said = invoke("train", path.with_name("train.csv"), "-o", path, "--no-vectors").stderr
    assert "visible text" in said and "--html no" in said
    return path


def test_every_front_end_reads_as_the_model_was_trained(cli, html_path):
    model = pickle.loads(pickle.dumps(textnn.load(html_path)))
    pages, plain = [page(BILL)], [BILL]
    for call in model.predict_proba, model.transform:
        assert np.array_equal(call(pages), call(plain))
    assert model.top(pages, k=2) == model.top(plain, k=2)
    assert textnn.explain(model, pages) == textnn.explain(model, plain)
    served = ModelAnswers(model, {})
    seen, expected = ([*served.predictions(Query(texts=texts))] for texts in (pages, plain))
    assert seen == expected
    assert textnn.shrink(model, "60kB").html
    records = [
        json.loads(cli("predict", "-m", html_path, "--format", "jsonl", *how, input=text).stdout)
        for text, *how in ((page(BILL),), (BILL,), (page(BILL), "--html", "no"))
    ]
    assert records[0] == records[1] | {"text": page(BILL)} != records[2]
    cli("vectorize", "-m", html_path, input=page(BILL))
    assert np.array_equal(np.load("texts.npy"), model.transform(plain))


def test_each_model_is_scored_on_what_it_reads(html_path, model_path):
    new, old = textnn.load(html_path), textnn.load(model_path)
    table = html_path.with_name("test.csv")
    found = textnn.evaluate(new, table, against=old)
    assert found["accuracy"] == textnn.evaluate(new, *sample("test.tsv"))["accuracy"]
    assert found["against"]["old"] == textnn.evaluate(old, table)["accuracy"] < found["accuracy"]


def test_only_such_a_model_needs_the_newer_format(cli, html_path, model_path):
    facts = [json.loads(cli("info", path, "--json").stdout) for path in (html_path, model_path)]
    assert [one["html"] for one in facts] == [True, False]
