"""Candidate classes, from a corpus to a table that trains."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest
from conftest import DATA, sample
from lxml import html

import textnn

TOPICS = {
    "fruit": "apple pear plum cherry melon grape lemon peach",
    "tools": "hammer wrench chisel pliers drill spanner clamp rasp",
    "birds": "robin finch heron eagle swallow magpie raven stork",
    "boats": "canoe yacht ferry barge dinghy kayak trawler schooner",
}
FILLERS = ["please", "the", "my", "today", "about", "again"]


def corpus(count, topics=TOPICS, space=" "):
    draw, found = random.Random(0), {}
    while len(found) < count:
        topic = draw.choice(list(topics))
        words = draw.sample(topics[topic].split(), 4) + draw.sample(FILLERS, 2) * len(space)
        found[space.join(draw.sample(words, len(words)))] = topic
    return found


def test_it_finds_the_number_and_the_table_trains_as_it_is(cli):
    truth = corpus(600)
    Path("corpus.txt").write_text("\n".join(truth))
    shown = cli("discover", "corpus.txt").stdout
    assert sum(map(int, re.findall(r": (\d+) texts", shown))) == 600
    header, *rows = (line.split("\t") for line in Path("classes.tsv").read_text().splitlines())
    topic_of = {name: truth[text] for name, text, _ in rows}
    assert header == ["label", "text", "never_scored"] and len(rows) == 40
    assert sorted(topic_of.values()) == sorted(TOPICS)
    assert all(set(name.split("_")) <= set(TOPICS[own].split()) for name, own in topic_of.items())
    said = cli("train", "classes.tsv", "--corpus", "corpus.txt", "--epochs", 5).stderr
    assert "no validation score" in said
    predicted = textnn.load("model.textnn").predict(list(truth))
    assert [topic_of[name] for name in predicted] == list(truth.values())


def test_the_table_is_never_replaced_unasked(cli):
    Path("classes.tsv").write_text("my edits")
    assert "--overwrite" in cli("discover", DATA / "corpus.txt", status=1).stderr
    assert Path("classes.tsv").read_text() == "my edits"
    cli("discover", DATA / "corpus.txt", "--classes", 6, "--overwrite")
    cli("discover", DATA / "corpus.txt", "--classes", 6, "-o", "again.tsv")
    assert Path("classes.tsv").read_text() == Path("again.tsv").read_text() != "my edits"


def test_keywords_in_a_script_without_spaces():
    topics = {
        "food": "味道 好吃 米饭 鸡肉 分量 辣椒",
        "delivery": "配送员 速度 小时 电话 态度 准时",
    }
    found = textnn.discover(list(corpus(200, topics, space="")), 2)
    assert {frozenset(own.keywords[:6]) for own in found.classes} == {
        frozenset(words.split()) for words in topics.values()
    }


def test_a_keyword_inside_another_is_kept_unless_it_is_its_stem():
    topics = {"fun": "art party card cards music dance", "work": "desk report memo boss file plan"}
    found = textnn.discover(list(corpus(200, topics)), 2)
    (words,) = (set(own.keywords) for own in found.classes if "party" in own.keywords)
    assert "art" in words
    assert len(words & {"card", "cards"}) == 1


def test_texts_stay_text_on_the_map_and_in_the_terminal(cli):
    odd = "<script>alert(1)</script> </title><img src=x> \x1b[2J"
    Path("corpus.txt").write_text("\n".join(f"{odd} {text}" for text in corpus(60)))
    done = cli("discover", "corpus.txt", "--classes", 4, "--report", "map.html", "--html", "no")
    assert "alert" in done.stdout and b"\x1b" not in done.stdout_bytes
    page = html.parse("map.html")
    assert not page.xpath(
        "//script | //img | //*[@src] | //*[@href and not(starts-with(@href, '#'))]"
    )
    assert len(page.xpath("//circle/title[contains(., '<script>alert(1)')]")) == 60


def test_with_a_model_it_finds_the_class_that_the_model_lacks(model_path):
    new = corpus(60, {"birds": TOPICS["birds"]})
    found = textnn.discover([*sample("test.tsv")[0], *new], 2, model=textnn.load(model_path))
    assert sum(own.size for own in found.classes) < 110
    assert set(found.classes[0].texts) <= new.keys()


def test_records_keep_their_text_column_and_an_encoder_helps(minilm):
    truth = dict(zip(*sample(), strict=True))
    records = [{"id": at, "body": text} for at, text in enumerate(truth)]

    def agreeing(**options):
        found = textnn.discover(records, 6, text_column="body", **options)
        assert found.columns == ["label", "body", "never_scored"]
        pairs = Counter((row["label"], truth[row["body"]]) for row in found)
        return sum(count for _, count in pairs.most_common(6)) / len(found)

    assert agreeing(encoder=minilm.name) > agreeing() + 0.15


@pytest.mark.parametrize("texts", [[f"{n}" for n in range(25)], ["!" * n for n in range(1, 26)]])
def test_texts_with_no_words_still_get_different_names(texts, tmp_path):
    found = textnn.discover(texts, 3)
    assert len({own.name for own in found.classes}) == len(found.classes)
    found.report(tmp_path / "map.html")


@pytest.mark.parametrize(("count", "classes", "needed"), [(5, None, 20), (30, 20, 40)])
def test_too_few_texts(count, classes, needed):
    with pytest.raises(textnn.TextnnError, match=f"at least {needed} different texts"):
        textnn.discover(list(corpus(count)) * 9, classes)
