"""A model that was trained on mail takes a whole mail wherever it takes a text."""

import csv
import json
import mailbox
import pickle
from email.message import EmailMessage

import numpy as np
import pandas as pd
import pytest
from conftest import invoke, sample

import textnn
from textnn.files.reading import Batch, LabelOptions, Reader, ReadOptions
from textnn.serving.answers import ModelAnswers
from textnn.serving.messages import Query

BILL = "I was charged twice"
SEEN = f"Help\n\n{BILL}"
QUICK = {"epochs": 2, "holdout": 0}


def whole(body, cte="base64"):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "login@example.com", "b@x.org", "Help"
    message.set_content(body, cte=cte)
    return message.as_string()


@pytest.fixture(scope="module")
def mail_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    for text, label in zip(*sample(), strict=True):
        mailbox.Maildir(folder / label).add(whole(text))
    path = tmp_path_factory.mktemp("model") / "mail.textnn"
    invoke("train", folder, "-o", path, "--no-vectors", "--holdout", "0")
    return path


def test_every_front_end_reads_a_whole_mail(cli, mail_path, tmp_path):
    model = pickle.loads(pickle.dumps(textnn.load(mail_path)))
    expected = model.predict_proba([SEEN, BILL])
    mails = [whole(BILL), BILL]
    for given in mails, [x.replace("\n", "\r\n") for x in mails], [{"text": x} for x in mails]:
        assert np.array_equal(model.predict_proba(given), expected)
    assert textnn.explain(model, mails[:1]) == textnn.explain(model, [SEEN])
    served = ModelAnswers(model, {})
    found, plain = ([*served.predictions(Query(texts=[text]))] for text in (whole(BILL), SEEN))
    assert found == plain
    pd.DataFrame({"text": mails}).to_parquet("mails.parquet")
    lines = cli("predict", "mails.parquet", "-m", mail_path).stdout.splitlines()
    assert [float(line.split("\t")[1]) for line in lines] == pytest.approx(expected.max(1), 1e-5)
    texts, labels = sample("test.tsv")
    assert textnn.evaluate(model, list(map(whole, texts)), labels)["accuracy"] > 0.7
    assert textnn.shrink(model, "60kB").mail == ("text",)
    assert json.loads(cli("info", mail_path, "--json").stdout)["mail"] == ["text"]
    with (table := tmp_path / "mails.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text"], [whole(BILL)], [SEEN]])
    for how, are_alike in ([], True), (["--mail", "no"], False):
        lines = cli("predict", table, "-m", mail_path, "--format", "jsonl", *how).stdout
        one, other = (json.loads(line) | {"text": ""} for line in lines.splitlines())
        assert (one == other) == are_alike


def test_another_model_reads_the_same_text_as_it_is(model_path):
    model = textnn.load(model_path)
    assert not model.mail
    assert not np.array_equal(*model.predict_proba([whole(BILL), SEEN]))


def test_training_recognises_whole_mails():
    texts, labels = sample()
    model = textnn.train(list(map(whole, texts)), labels, **QUICK)
    plain = textnn.train([f"Help\n\n{text}" for text in texts], labels, **QUICK)
    assert (model.mail, plain.mail) == (("text",), ())
    assert np.array_equal(model.predict_proba([whole(BILL)]), plain.predict_proba([SEEN]))


def seen(reader, *texts):
    return list(next(reader.texts(iter([Batch("texts", range(len(texts)), texts)]))).texts)


def test_a_few_mails_among_other_texts_or_the_option_leave_them_as_they_are():
    texts = [whole(BILL), *[BILL] * 20]
    assert textnn.train(texts, ["a", "b", "c"] * 7, **QUICK).mail == ()
    assert seen(Reader(ReadOptions(mail="no"), print), whole(BILL)) == [whole(BILL)]
    assert seen(Reader(ReadOptions(mail="yes"), print), *texts) == [SEEN, *texts[1:]]


def test_a_whole_mail_gives_the_columns_that_were_trained_on(tmp_path):
    (box := tmp_path / "a.mbox").write_text(f"From \n{whole(BILL)}")
    training = Reader(ReadOptions(text_column=("From", "mime-version", "body")), print)
    training.markup.is_open = True
    [batch] = training.labelled([str(box)], LabelOptions())
    training.markup.settle()
    reader = Reader(ReadOptions(), print, mail=training.markup.mail)
    assert seen(reader, whole(BILL)) == list(batch.texts) == [f"login@example.com 1.0 {BILL}"]


def test_a_mail_that_is_decoded_already():
    start = "From: a\nTo: b\nContent-Type: text/plain; charset=koi8-r\n\n"
    escaped = "привет".encode("koi8-r").decode("ascii", "surrogateescape")
    reader = Reader(ReadOptions(mail="yes"), print)
    found = seen(reader, f"{start}привет", start + escaped, f"{start}half \ud83d")
    assert found == ["привет", "привет", "half \ufffd"]
