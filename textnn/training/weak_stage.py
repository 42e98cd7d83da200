"""Corrects the weak labels, separately for each fold, and trains a student on them too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textnn.compiled import Floats
from textnn.data.examples import Examples, Role
from textnn.data.groups import near_duplicates
from textnn.data.weak import WeakLabels, WeakRows
from textnn.model.about import WeakUse
from textnn.model.scoring import Scored
from textnn.support.errors import TextnnError
from textnn.support.mentions import Command, Option
from textnn.support.progress import SILENT, Progress, counted, percentage
from textnn.support.threads import cores, in_order
from textnn.text.texts import CHUNK_BYTES, Texts, joined
from textnn.training.confusion import Correction, chosen
from textnn.training.encoder_stage.fusion import Candidate, Fusion, with_encoder
from textnn.training.fitting import Fit, Plan, fit
from textnn.training.job import TrainingJob
from textnn.training.students import Guesses, student_of
from textnn.training.trial import Trial

_ENOUGH_PAIRS = 100  # trusted rows that have a weak label too
_SAMPLE_ROWS = 50_000
# The folds only measure, so past the sample's size they learn this share of the weak rows.
_FOLDS_SHARE = 0.2
_LEAST_SHARE = 0.01  # a smaller probability becomes 0, which keeps the targets sparse
_SHOWN_MISTAKES = 3


class _Known(NamedTuple):
    """Trusted rows, with what the weak labeller said of them, or would have said."""

    said: WeakLabels
    is_paired: np.ndarray


def too_few_trusted(cause: str) -> TextnnError:
    return TextnnError(
        f"{cause}. {Option('weak')} needs trusted rows, to correct its labels and to score the "
        f"model. Label about 300 random texts, or 4 a class if that is more, as {Command('label')} "
        "does with the weak file"
    )


def try_weak(
    teacher: Candidate, weak: WeakRows, job: TrainingJob, progress: Progress
) -> tuple[Candidate, WeakUse, Guesses | None]:
    trusted, split = job.examples, teacher.fast.plan.split
    held = [split.scored, *filter(None, [split.refit])] if split and job.valid else []
    is_new = ~weak.are_among(joined(trusted.texts, *(rows.texts for rows in held)))
    if not (is_new & weak.said.answered.any(1)).any():
        raise TextnnError(
            f"the labelled texts of {Option('weak')} are all among the trusted rows: give others"
        )
    rows = np.flatnonzero(is_new)
    shuffled = np.random.default_rng(job.options.seed).permutation(rows)
    sample = np.sort(shuffled[:_SAMPLE_ROWS])
    for_folds = np.sort(shuffled[: max(_SAMPLE_ROWS, int(_FOLDS_SHARE * len(rows)))])
    labeller = _Labeller.of(teacher.fast, weak, sample)
    accuracy = _report(trusted, labeller, progress)
    guides = with_encoder(teacher, job.encodings, progress) if isinstance(teacher, Fit) else teacher
    corrector = _Corrector(guides, labeller, weak.said.of(sample))
    folds, by_fold, held_out = teacher.fast.plan.folds, [], []
    with progress.bar("correcting", len(folds) + 1, " teachers") as advance:
        for at, kept in enumerate(_far_from_held_out(teacher.fast.plan, weak.texts, for_folds)):
            scored = folds[at].scored.texts
            by_fold.append(corrector.rows(at, weak.texts[kept], weak.said.of(kept)))
            held_out.append(corrector.rows(at, scored, labeller.of_texts(scored).said))
            advance(1)
        for_all = corrector.rows(None, weak.texts[rows], weak.said.of(rows))
    student = student_of(teacher, by_fold, for_all, progress)
    use, effect = WeakUse(len(weak.texts), accuracy, len(for_all)), "no rows were held out"
    if student.validation and teacher.validation:
        trial = Trial(student.validation, teacher.validation)
        effect = trial.effect("them")
        if trial.harms:
            progress.say(f"Set the weak labels aside, since they do harm: {effect}")
            return teacher, replace(use, used=0), None
    progress.say(f"Learned from {counted(len(for_all), 'weak row')}: {effect}")
    return student, use, Guesses(len(for_all), weak.fingerprints[rows], held_out)


def _far_from_held_out(plan: Plan, texts: Texts, rows: np.ndarray) -> Iterator[np.ndarray]:
    """For each fold, list those of the rows that are no near-duplicates of its scored rows."""
    if not plan.folds:
        return
    scored = [fold.scored.texts for fold in plan.folds]
    groups = near_duplicates(joined(*scored, texts[rows]))
    *held, own = np.split(groups, np.cumsum(list(map(len, scored))))
    yield from (rows[~np.isin(own, part)] for part in held)


@dataclass(frozen=True)
class _Labeller:
    """Tells what the weak labeller says of trusted texts.

    Where too few of them are in the weak file, a model of the weak labels answers for the rest.
    """

    weak: WeakRows
    mimic: Fit | None

    @classmethod
    def of(cls, fast: Fit, weak: WeakRows, sample: np.ndarray) -> "_Labeller":
        learner = fast.plan.learner
        typical = learner.examples[_is_typical(learner.examples)]
        if (weak.rows_of(typical.texts) >= 0).sum() >= min(_ENOUGH_PAIRS, len(typical) / 2):
            return cls(weak, None)
        sample = sample[weak.said.answered[sample].any(1)]
        targets = chosen(weak.said.shares[sample], typical.task)
        rows = replace(learner.examples.synthetic_rows(weak.texts[sample], targets), synthetic=None)
        return cls(weak, fit(Plan.of(learner.changed(examples=rows), None), fast.device, SILENT))

    def of_texts(self, texts: Texts, may_mimic: bool = True) -> _Known:
        rows = self.weak.rows_of(texts)
        (shares, answered), is_paired = self.weak.said.of(rows), (rows >= 0)[:, None]
        shares, answered = sparse.csr_array(shares.multiply(is_paired)), answered & is_paired
        if self.mimic and may_mimic:
            objective = self.mimic.plan.learner.objective
            scores = Scored.joined(self.mimic.runs[-1].scored(texts)).scores + objective.start
            guessed = objective.task.link(scores) * ~is_paired
            shares = shares + chosen(sparse.csr_array(guessed), objective.task)
            answered, is_paired = answered | ~is_paired, np.ones_like(is_paired)
        shares.eliminate_zeros()
        return _Known(WeakLabels(shares, answered), is_paired[:, 0])


def _is_typical(rows: Examples) -> np.ndarray:
    """Rows that were picked for being hard or wrong would misjudge the labeller."""
    return np.ones(len(rows), bool) if rows.never_scored is None else ~rows.never_scored


@dataclass(frozen=True)
class _Corrector:
    teacher: Candidate
    labeller: _Labeller
    sample: WeakLabels

    def rows(self, fold: int | None, texts: Texts, given: WeakLabels) -> Examples:
        """Give the texts soft labels, from the trusted rows that a fold trained on, or from all."""
        plan = self.teacher.fast.plan
        trusted = plan.learner.examples if fold is None else plan.folds[fold].training
        said, is_paired = self.labeller.of_texts(trusted.texts)
        correction = Correction(trusted, said, is_paired & _is_typical(trusted), self.sample)

        def corrected(part: slice) -> sparse.csr_array:
            found = correction(given.of(part), self._scores(fold, texts[part]))
            places = np.flatnonzero(found >= _LEAST_SHARE)
            ends = places.searchsorted(np.arange(len(found) + 1) * found.shape[1])
            return sparse.csr_array(
                (found.flat[places], places % found.shape[1], ends), found.shape
            )

        parts = texts.slices(len(trusted.labels), 8 * CHUNK_BYTES)
        empty = sparse.csr_array((0, len(trusted.labels)), dtype=np.float32)
        soft = sparse.vstack([empty, *in_order(corrected, parts, cores())], "csr")
        weights = np.ones(len(texts))
        if not trusted.task.is_multilabel:  # a row counts by the probability that it has left
            blocks = [soft[:, block] for block in trusted.task.blocks]
            masses = [block.sum(axis=1) for block in blocks]
            scaled = [b / mass.clip(1e-9)[:, None] for b, mass in zip(blocks, masses, strict=True)]
            soft, weights = sparse.hstack(scaled, "csr"), np.mean(masses, 0)
        rows = plan.learner.examples.synthetic_rows(texts, soft, weights)
        return replace(rows, roles=np.full(len(rows), Role.WEAK, np.int8))[weights > 0]

    def _scores(self, fold: int | None, texts: Texts) -> Floats:
        """Return raw scores: a calibration would have seen the fold's held-out labels."""

        def raw(own: Fit, texts: Texts) -> Floats:
            has_refit = own.plan.split and own.plan.split.refit  # whose run may have more labels
            run = own.runs[fold if fold is not None else 0 if has_refit else -1]
            return Scored.joined(run.scored(texts)).scores

        scores, teacher = raw(self.teacher.fast, texts), self.teacher
        if isinstance(teacher, Fusion) and (read := teacher.encodings.reads_guessed(texts)).any():
            scores[read] = (scores[read] + raw(teacher.second, texts[read])) / 2
        return scores


def _report(trusted: Examples, labeller: _Labeller, progress: Progress) -> float | None:
    """Say how often the weak labels are right, and their commonest mistakes. Return the former."""
    trusted, task = trusted[_is_typical(trusted)], trusted.task
    truth, names = trusted.targets, task.names(trusted.labels)
    owners = np.concatenate([[at] * len(names[block]) for at, block in enumerate(task.blocks)])

    def judged(may_mimic: bool) -> tuple[sparse.csr_array, float | None]:
        given = chosen(labeller.of_texts(trusted.texts, may_mimic).said.shares, task)
        if trusted.has_unasked:
            given = sparse.csr_array(given.multiply(~np.isnan(trusted.dense_targets())))
        elif not task.is_multilabel:  # a target that the trusted row lacks shows nothing
            is_known = np.stack([truth[:, block].sum(axis=1) > 0 for block in task.blocks], 1)
            given = sparse.csr_array(given.multiply(is_known[:, owners]))
        return given, float(given.multiply(truth).sum() / given.sum()) if given.sum() else None

    (given, share), measured = judged(True), judged(False)[1]
    if share is None:
        progress.say("The weak labeller answered none of the trusted texts")
        return None
    hits = given.multiply(truth)
    mistakes = sparse.coo_array((truth - hits).T @ (given - hits))
    counts = mistakes.data * (owners[mistakes.row] == owners[mistakes.col])
    worst = [at for at in (-counts).argsort(kind="stable")[:_SHOWN_MISTAKES] if counts[at] > 1]
    rows = counted(int((given.sum(axis=1) > 0).sum()), "trusted row")
    right = percentage(share, int(given.sum()))
    note = f"The weak labels are {right} right on {rows}"
    if labeller.mimic:
        note = (
            "Too few trusted texts are in the weak file to test its labels. A model of those "
            f"labels alone is {right} right on {rows}"
        )
    shown = [
        f"{names[mistakes.row[at]]!r} taken for {names[mistakes.col[at]]!r} ({counts[at]:,.0f})"
        for at in worst
    ]
    progress.say(note + (f". Commonest mistakes: {', '.join(shown)}" if shown else ""))
    return measured
