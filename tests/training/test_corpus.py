"""Learning from a few labels: their names, and an unlabelled corpus."""

import json
import random
import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import DATA, examples_of, sample, topical, write_table
from sklearn.base import clone

import textnn
from textnn.data import corpus as sampling
from textnn.data.checks import checked_for_training
from textnn.data.corpus import Corpus
from textnn.encoder.encoder import Encoder
from textnn.files.reading import Batch, LabelOptions
from textnn.model.promises import NONE, Promises
from textnn.support.progress import SILENT
from textnn.text.texts import Texts
from textnn.text.tokens import tokenize
from textnn.training import corpus_stage
from textnn.training.names import _descriptions, named_rows
from textnn.training.pseudo_labels import labeller
from textnn.training.pseudo_labels.subject import is_other_subject

TOPICS = ["0", "1", "2", "3"]
TEXTS, LABELS = sample()
LABELLING = LabelOptions()
CLASSES = {
    "account": "logging in, passwords and my profile",
    "billing": "charges, invoices and payment",
    "delivery": "where my parcel is and when it arrives",
    "product_question": "a question about a product's size or material",
    "returns": "sending an item back for a refund or exchange",
    "technical": "the app or website crashes or shows an error",
}


FEW, POOL, NEW = topical(5, 0), topical(150, 1)[0], topical(100, 2)
ELSEWHERE = topical(200, 3, "xyz")[0]


def accuracy(model, rows=NEW):
    return textnn.evaluate(model, *rows).accuracy


@pytest.fixture(scope="module")
def alone():
    return textnn.train(*FEW)


@pytest.fixture(scope="module")
def taught():
    return textnn.train(*FEW, corpus=POOL + FEW[0] + ELSEWHERE[:500])


def test_a_corpus_teaches_words_that_the_labelled_rows_lack(alone, taught):
    assert accuracy(alone) < 0.85 and accuracy(taught) > 0.97


def test_only_a_handful_of_the_users_own_rows_get_a_stronger_push(alone, taught):
    plenty = textnn.train(*NEW, holdout=0, epochs=1)
    assert [m.about.options["adversarial"] for m in (alone, taught, plenty)] == [0.3, 0.3, 0.2]


def test_a_model_counts_only_the_users_rows_as_its_own(taught):
    assert (taught.about.rows, taught.about.validation.rows) == (20, 20)
    assert taught.about.corpus.read == 1120 and 500 < taught.about.corpus.used <= 600
    assert len(textnn.least_sure(taught, POOL + FEW[0], 1000)) == len(POOL)


def test_texts_off_topic_stay_unsure(taught):
    on, off = (taught.predict_proba(texts).max(1) for texts in (NEW[0], ELSEWHERE[500:]))
    assert np.quantile(off, 0.95) < np.quantile(on, 0.05)


def test_held_out_labels_reach_no_guess_of_their_own_fold(monkeypatch, capsys):
    """With random labels, any leak would show as a score above chance."""
    seen, fit = [], corpus_stage.fit

    def watched(*given):
        seen.append(fit(*given))
        return seen[-1]

    monkeypatch.setattr(corpus_stage, "fit", watched)
    texts, labels = topical(1, 4, [str(n) for n in range(40)])[0], TOPICS * 10
    pool = topical(12, 5, [str(n) for n in range(40)])[0]  # a cluster around each labelled text
    monkeypatch.setattr(labeller, "_NEAR", 0)  # or a held-out text's cluster would get no guesses
    textnn.train(texts, labels, corpus=pool + texts, verbose=True)
    assert "aside, since it does not clearly help" in capsys.readouterr().err
    using = seen[0].validation
    assert using.judged.headline() < 0.5
    for fold in using.split.folds:
        assert fold.scored.synthetic is None and fold.training.synthetic.sum() >= len(pool) - 10
        assert not set(fold.scored.texts.strings()) & set(fold.training.texts.strings())


def test_a_corpus_on_another_subject_is_set_aside_and_changes_nothing(alone, capsys):
    model = textnn.train(*FEW, corpus=ELSEWHERE, verbose=True)
    assert "Set the corpus aside" in capsys.readouterr().err
    assert np.array_equal(model.predict_proba(NEW[0]), alone.predict_proba(NEW[0]))
    assert model.about.corpus.used == 0


def test_validation_texts_show_the_topic_where_all_rows_were_hard():
    given = {"least_sure": [1] * 20, "valid": topical(10, 6), "class_weight": "balanced"}
    model = textnn.train(*FEW, corpus=POOL + ELSEWHERE[:500], **given)
    assert 500 < model.about.corpus.used <= 600
    assert np.quantile(model.predict_proba(ELSEWHERE[500:]).max(1), 0.95) < 0.5


def test_a_corpus_is_not_even_read_beside_more_labelled_text(monkeypatch, capsys):
    monkeypatch.setattr(
        sys.modules["textnn.api.train"], "LIMITS", sampling.LIMITS._replace(texts=19)
    )
    texts = iter(POOL)
    textnn.train(*FEW, corpus=texts, holdout=0, epochs=1, verbose=True)
    assert "outweigh" in capsys.readouterr().err and next(texts) == POOL[0]


def test_a_long_list_of_described_classes_needs_an_encoder():
    texts, _ = topical(1, 0, [str(n) for n in range(300)])
    names = [text[:15].replace(" ", "_") + "x" for text in texts]
    rows = examples_of(texts, names)
    assert len(checked_for_training(rows, None, LABELLING, SILENT, has_encoder=True).labels) == 300
    with pytest.raises(textnn.TextnnError, match="300 different labels"):
        checked_for_training(rows, None, LABELLING, SILENT)


def test_the_command_reads_several_corpora_in_any_format(cli, tmp_path):
    write_table(tmp_path / "few.tsv", *FEW)
    write_table(tmp_path / "valid.tsv", *topical(10, 6))
    (tmp_path / "a.txt").write_text("\n".join(POOL[:300]))
    (tmp_path / "b.jsonl").write_text("".join(f'{{"id": 1, "text": "{t}"}}\n' for t in POOL[300:]))
    both = ["--corpus", "a.txt", "--corpus", "b.jsonl"]
    said = cli("train", "few.tsv", *both, "--valid", "valid.tsv", "--refit").stderr
    assert "Corpus: 600 texts" in said and "texts of the corpus" in said
    assert "few rows a class" not in said
    facts = json.loads(cli("info", "--json").stdout)
    assert (facts["corpus"]["read"], facts["rows"], facts["validation"]["rows"]) == (600, 60, 40)
    assert accuracy(textnn.load(tmp_path / "model.textnn")) > 0.97
    assert "a.txt" in cli("train", "few.tsv", *both, "-o", "a.txt", status=1).stderr


def test_few_rows_get_a_hint_and_the_estimator_takes_a_corpus(cli, tmp_path):
    said = cli("train", write_table(tmp_path / "few.tsv", *FEW), "--holdout", 0).stderr
    (hint,) = [line for line in said.splitlines() if "few rows a class" in line]
    assert "--corpus" in hint and "--encoder" in hint
    fitted = clone(textnn.TextClassifier(corpus=POOL, holdout=0)).fit(*FEW)
    assert fitted.score(*NEW) > 0.97 and fitted.model_.about.validation is None


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        (FEW[1], {"tune": 5}, "tune cannot"),
        (FEW[1], {"corpus": ["", " "]}, "holds no text"),
        (FEW[1], {"corpus": "corpus.txt"}, "Path"),
    ],
)
def test_what_cannot_use_a_corpus_is_refused(labels, options, cause):
    with pytest.raises(textnn.TextnnError, match=cause):
        textnn.train(FEW[0], labels, **{"corpus": POOL} | options)


def test_a_regression_sets_a_corpus_aside(capsys):
    given = {"task": "regression", "epochs": 1, "holdout": 0, "verbose": True}
    assert textnn.train(FEW[0], list(range(20)), corpus=POOL, **given).about.corpus is None
    assert "Set the corpus aside, since it helps only with labels" in capsys.readouterr().err


def test_a_corpus_teaches_new_words_for_several_labels_a_text():
    """The labelled rows use only each label's first four words."""
    draw = random.Random(0)

    def rows(count, words):
        labels = [draw.sample("abcde", draw.choice([1, 1, 2])) for _ in range(count)]
        texts = [[f"{x}{at}" for x in own for at in draw.sample(words, 3)] for own in labels]
        return list(map(" ".join, texts)), labels

    (texts, labels), (corpus, _) = rows(60, range(4)), rows(1500, range(8))
    valid, test = rows(300, range(8)), rows(300, range(4, 8))
    given = {"valid": valid, "features": ["words"]}
    alone, taught = (textnn.train(texts, labels, **given, corpus=own) for own in (None, corpus))
    assert taught.about.corpus.used
    assert textnn.evaluate(taught, *test).micro_f1 > textnn.evaluate(alone, *test).micro_f1 + 0.2


@pytest.mark.parametrize("limit", [{"texts": 50}, {"size": 50 * 47}])
def test_a_sample_is_even_and_ignores_order_and_repeats(limit):
    def sampled(texts):
        batches = (Batch("", (), texts[at : at + 40]) for at in range(0, len(texts), 40))
        return Corpus.sampled(batches, 0, sampling.LIMITS._replace(**limit))

    first, second = sampled(POOL), sampled(POOL[::-1] + POOL[:9] * 100)
    assert first.texts.strings() == second.texts.strings() and first.is_sample
    assert sampled(["", *POOL, "  "]).read == len(POOL)
    assert len(first.texts) == 50 and 15 < len(set(first.texts.strings()) & set(POOL[:300])) < 35


def test_near_copies_of_labelled_texts_leave_the_corpus():
    quoted = [f"Fwd: {text} ref 4711" for text in FEW[0]]
    left = Corpus.sampled([Batch("", (), POOL + quoted)], 0, sampling.LIMITS).without(
        Texts.of(FEW[0])
    )
    assert sorted(left.texts.strings()) == sorted(POOL)


@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        (["card_not_working", "lostCard", "top-up"], ["card not working", "lost Card", "top up"]),
        (["billing", "Other", "out_of_scope", "no_issue"], ["billing", "", "", ""]),
        (["spam", "not_spam"], ["", ""]),
        (["yes", "no"], ["", ""]),
        (["Spam", "kein Spam"], ["", ""]),
        (["LABEL_0", "LABEL_1", "7", "C04", "b"], [""] * 5),
        (["queue_a", "queue_b", "queue_sales"], ["", "", "queue sales"]),
        (["好评", "差评"], ["好评", "差评"]),
    ],
)
def test_only_names_that_describe_become_texts(labels, texts):
    assert _descriptions(labels) == texts


def test_names_are_learned_but_never_scored():
    names = dict(zip(TOPICS, ["apples", "bridges", "clouds", "drums"], strict=True))
    rows = FEW[0], [names[label] for label in FEW[1]]
    model, without = textnn.train(*rows), textnn.train(*rows, label_names=False, holdout=0)
    assert model.predict([f"{name}?" for name in names.values()]).tolist() == [*names.values()]
    assert (model.about.rows, model.about.validation.rows) == (20, 20)
    assert without.top(["drums"], threshold=0.3) == [[]]


def test_describing_rows_and_a_corpus_give_a_first_model(cli, tmp_path, minilm):
    table = write_table(tmp_path / "classes.tsv", CLASSES.values(), CLASSES)
    given = ["--encoder", minilm.name, "--corpus", DATA / "corpus.txt"]
    assert "No validation score" in cli("train", table, *given).stderr
    model = textnn.load(tmp_path / "model.textnn")
    assert model.about.corpus.used > 300 and accuracy(model, (TEXTS, LABELS)) > 0.75


@pytest.mark.parametrize("mode", ["never", "unsure"])
def test_an_encoder_teaches_and_reads_each_text_once(minilm, monkeypatch, tmp_path, mode):
    encoded, encode = [], Encoder.encode

    def watched(self, strings, *rest):
        encoded.extend(strings)
        return encode(self, strings, *rest)

    monkeypatch.setattr(Encoder, "encode", watched)
    monkeypatch.setattr(Encoder, "words", lambda _: [])  # encoding them takes seconds
    rows = [row for name in CLASSES for row in [n for n, x in enumerate(LABELS) if x == name][:2]]
    few = [TEXTS[row] for row in rows], [LABELS[row] for row in rows]
    given = {"corpus": DATA / "corpus.txt", "valid": (TEXTS[200:], LABELS[200:])}
    textnn.train(*few, **given, encoder=minilm.name, use_encoder=mode).save(tmp_path / "model")
    sentences = [text for text in encoded if " " in text]
    assert len(sentences) == len(set(sentences)) > 400
    model = textnn.load(tmp_path / "model")
    assert (model.second is None) == (mode == "never") and model.about.corpus.used
    assert accuracy(model, sample("test.tsv")) > 0.75


def test_names_do_not_tilt_the_model_away_from_a_catch_all():
    def rows(labels):
        return named_rows(examples_of(FEW[0][: len(labels)], labels))

    assert rows(["sports", "other"]) is None
    many = rows(["sports", "music", "travel", "cooking", "other"])
    assert many.weights @ many.targets == pytest.approx([2, 2, 2, 2, 2.15])


def test_too_few_rows_to_validate_take_only_a_corpus_on_their_subject():
    few = topical(2, 7)
    used = [textnn.train(*few, corpus=texts).about.corpus.used for texts in (POOL, ELSEWHERE)]
    assert used == [len(POOL), 0]


def test_descriptions_are_on_the_subject_of_a_corpus_that_has_their_words():
    rows = examples_of(list(CLASSES.values()), list(CLASSES))
    found = [is_other_subject(rows, Texts.of(texts), False, 0) for texts in (TEXTS, POOL)]
    assert found == [False, True]


def test_the_corpus_has_thresholds_of_its_own(taught, tmp_path):
    """With no promise left for them, just the corpus's texts go unanswered."""
    steps = taught.promises.steps | {"corpus": np.full(1001, NONE, np.uint16)}
    assert taught.promises.threshold(0.5, "corpus") is not None
    replace(taught, promises=Promises(steps)).save(tmp_path / "model")
    answers = textnn.load(tmp_path / "model").top([POOL[0].upper(), NEW[0][0]], precision=0.5)
    assert list(map(len, answers)) == [0, 1]


def test_a_long_text_of_the_corpus_is_known_again_though_it_was_cut():
    text = "word " * 5000
    corpus = Corpus.sampled([Batch("", (), [text])], 3, sampling.LIMITS)
    assert corpus.texts.size < len(text)
    assert corpus.fingerprints == tokenize(Texts.of([text])).fingerprints()
