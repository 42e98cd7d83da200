import gzip
import lzma
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA
from gensim.models import KeyedVectors

from textnn import TextnnError
from textnn.text.index import Index
from textnn.text.tokens import word_keys
from textnn.vectors.formats import WordVectors, read_vectors

WORDS = ["the", "apple", "hammer", "pear", "chisel", "melon"]
VECTORS = WordVectors(WORDS, np.random.default_rng(0).normal(size=(6, 20)).astype(np.float32))


def saved(path, vectors=VECTORS):
    with path.open("wb") as stream:
        vectors.write(stream, str(path))
    return path.read_bytes()


def read(path, data):
    path.write_bytes(data)
    return read_vectors(str(path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w2v.txt", "4 2\nThe 1 2\nthe 9 9\nNew_York 8 8\nCAFE\u0301 3 4\n"),
        ("glove.txt", "The 1 2\nthe 9 9\n. . . 8 8\nCAFE\u0301 3 4\n"),
        ("cc.vec.gz", "3 2\r\nThe 1 2 \r\n</s> 8 8 \r\nCAFE\u0301 3 4 \r\n"),
        ("space.txt", "3 2\nNew York 8 8\nThe 1 2\nCAFE\u0301 3 4"),
        ("space-glove.txt", "web 2.0 8 8\nThe 1 2\nCAFE\u0301 3 4\n\n"),
        ("tabs.txt", "The\t1 2\n  8 8\nCAFE\u0301\t3\t4\n"),
    ],
)
def test_text_formats_are_normalised(tmp_path, name, content):
    data = content.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    vectors = read_vectors(str(tmp_path / name))
    assert (vectors.words, vectors.table.tolist()) == (["The", "CAFE\u0301"], [[1, 2], [3, 4]])


def test_the_ending_chooses_text_which_gensim_reads_exactly(cli):
    options = DATA / "corpus.txt", "--seed", 1, "--epochs", 1, "--width", 8
    cli("embed", *options, "-o", "x.bin")
    binary = KeyedVectors.load_word2vec_format("x.bin", binary=True)
    for name in ("x.vec", "x.TXT", "x.vec.gz"):
        cli("embed", *options, "-o", name)
        for text in (KeyedVectors.load_word2vec_format(name), read_vectors(name).keyed()):
            assert text.index_to_key == binary.index_to_key
            assert np.array_equal(text.vectors, binary.vectors)
    assert len(Path("x.vec").read_bytes().splitlines()) == 1 + len(binary)


@pytest.mark.parametrize("writer", ["textnn", "gensim"])
@pytest.mark.parametrize("missing", [1, 2, 4, 7, 50])
def test_a_binary_file_with_bytes_missing_is_refused(tmp_path, writer, missing):
    path = tmp_path / "x.bin"
    saved(path)
    if writer == "gensim":  # with no newlines
        VECTORS.keyed().save_word2vec_format(str(path), binary=True)
    data = path.read_bytes()
    assert np.array_equal(read(path, data).table, VECTORS.table)
    for word in WORDS:
        at = data.index(word.encode()) + 15
        with pytest.raises(TextnnError, match="cannot read word vectors"):
            read(path, data[:at] + data[at + missing :])


@pytest.mark.parametrize("header", [b"6 20\n", b""])
def test_a_text_file_with_bytes_missing_is_refused_even_past_the_words_kept(tmp_path, header):
    path = tmp_path / "x.txt"
    rows = zip(WORDS, VECTORS.table, strict=True)
    data = (
        header + "".join(f"{w} {' '.join(f'{x:.4f}' for x in row)}\n" for w, row in rows).encode()
    )
    assert read(path, data[:-1]).words == WORDS
    starts = [data.index(word.encode()) for word in WORDS]
    damaged = [data[: at + 20] + data[at + 50 :] for at in starts]
    damaged += [data[: at - 20] + data[at + 20 :] for at in starts[1:]] + [data[:-3], data[:-30]]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(TextnnError, match="cannot read word vectors"):
            read_vectors(str(path), max_numbers=20)


@pytest.mark.parametrize(("ending", "codec"), [(".gz", gzip), (".xz", lzma)])
@pytest.mark.parametrize("name", ["x.bin", "x.vec"])
def test_a_damaged_compressed_file_is_named(cli, name, ending, codec):
    data = codec.compress(saved(Path(name)))
    for content in (data[:200], data[:-4], data[:200] + b"\0\1" + data[202:], b"plain"):
        Path(name + ending).write_bytes(content)
        assert (
            name + ending in cli("neighbors", "pear", "--vectors", name + ending, status=1).stderr
        )


@pytest.mark.parametrize("max_numbers", [None, 8])
def test_gensims_object_gives_what_its_saved_file_does(tmp_path, max_numbers):
    keys = ["rare", "The", "the", "New_York", "café", "cut\ufffd", "late", "later"]
    keyed = KeyedVectors(2, dtype=np.float64)
    keyed.add_vectors(keys, np.arange(16).reshape(8, 2) / 4)
    for key, count in zip(keys, [1, 9, 8, 7, 6, 5, 4, 3], strict=True):
        keyed.set_vecattr(key, "count", count)
    keyed.save_word2vec_format(str(tmp_path / "x.bin"), binary=True)
    wanted = Index(word_keys(["later"]))
    found = WordVectors.of(keyed, max_numbers, wanted)
    expected = read_vectors(str(tmp_path / "x.bin"), max_numbers, wanted)
    everything = ["The", "café", "late", "later", "rare"]
    assert (
        found.words == expected.words == (["The", "café", "later"] if max_numbers else everything)
    )
    assert (found.table.dtype, found.table.tolist()) == (np.float32, expected.table.tolist())


def test_gensims_object_carries_how_the_vectors_were_made():
    back = WordVectors.of(WordVectors(WORDS, VECTORS.table, {"corpus_words": 7}).keyed())
    assert back.made == {"corpus_words": 7, "format": "KeyedVectors", "words": 6}
    with pytest.raises(TextnnError, match="no usable words"):
        WordVectors.of(KeyedVectors(5))
