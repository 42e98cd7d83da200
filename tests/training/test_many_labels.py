"""With thousands of labels, steps train a sample of them, and calibration reads another."""

from string import ascii_lowercase

import numpy as np
import pytest
from conftest import sample
from scipy import sparse

import textnn
from textnn.tasks import MultiClass, MultiLabel, classification
from textnn.training import objective, sampled_softmax


def test_a_sample_holds_its_rows_labels_and_states_the_others_chances():
    random, shares = np.random.default_rng(0), 1 / np.arange(1, 101)
    shares /= shares.sum()
    sampled, stated = np.zeros(100), np.zeros(100)
    for _ in range(2000):
        own = random.choice(100, 16, p=shares)
        targets = sparse.csr_array((np.full(16, 0.5), own, np.arange(17)), (16, 100))
        labels, chances = sampled_softmax.drawn(targets, shares, 20, random)
        assert set(own) <= set(labels)
        sampled[labels] += 1
        stated[labels] += 1 / chances
    assert sampled.sum() == 20 * 2000
    assert stated / 2000 == pytest.approx(1, abs=0.25)  # so each label weighs 1 in the long run


@pytest.mark.parametrize("options", [{}, {"task": "multilabel"}, {"optimizer": "adagrad"}])
def test_every_label_is_learned_from_samples(monkeypatch, options):
    monkeypatch.setattr(objective, "sample_size", lambda *_: 40)
    monkeypatch.setattr(sampled_softmax, "_SHARING_ROWS", 32)
    words = sorted({word for text in sample()[0] for word in text.split() if word.isalpha()})
    words = [word for word in words if word.islower()][::3][:150]
    texts = [f"{start} {word}" for start in ("1", "2", "3") for word in words]
    fixed = {"batch_size": 16, "epochs": 8, "holdout": 0, "labels_as_written": True}
    model = textnn.train(texts, words * 3, **fixed, **options)
    assert (model.classes_[model.predict_proba(words).argmax(1)] == words).mean() > 0.95


def test_thousands_of_labels_are_learned_from_two_rows_each():
    random = np.random.default_rng(0)
    words = np.array(["".join(word) for word in random.choice(list(ascii_lowercase), (1500, 6))])
    own, labels = random.integers(len(words), size=(4000, 4)), [f"c{at}" for at in range(4000)]

    def texts():
        telling, idle = random.permuted(own, axis=1)[:, :3], random.integers(300, size=(4000, 6))
        return [" ".join(row) for row in words[np.hstack([telling, idle])]]

    model = textnn.train(texts() + texts(), labels * 2, holdout=0)
    assert np.mean(model.predict(texts()) == np.array(labels)) > 0.75


@pytest.mark.parametrize("task", [MultiClass(), MultiLabel()])
def test_calibration_on_a_sample_of_the_labels_is_that_on_all(monkeypatch, task):
    random, direction = np.random.default_rng(0), np.ones(1500, np.float32)
    scores = random.normal(-12, 3, (400, 1500)).astype(np.float32)
    targets = np.eye(1500, dtype=np.float32)[(scores + random.gumbel(size=scores.shape)).argmax(1)]
    given = scores / 2, targets, np.ones(400, np.float32), direction
    sampled = task.calibrate(*given)
    monkeypatch.setattr(classification, "_MOST_LABELS", 1500)
    whole = task.calibrate(*given)
    assert (sampled.scale, sampled.loss) == pytest.approx((whole.scale, whole.loss), rel=0.02)
