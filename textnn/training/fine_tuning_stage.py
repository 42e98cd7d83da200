"""Fine-tunes the encoder on one fold, and keeps the result if it helps."""

from textnn.support.progress import SILENT, Progress
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.encoder_stage.fine_tuning import fine_tuned, time_on_cpu
from textnn.training.encoder_stage.fusion import Fusion
from textnn.training.folds import Split
from textnn.training.trial import Trial

_UNCHANGED = "Left the encoder as it was, since"


def announce_fine_tuning(split: Split, encodings: Encodings, progress: Progress) -> None:
    """Say how long a CPU will take, before anything else takes time."""
    texts = encodings.of_fold(split.folds[0]).training.texts
    progress.say(
        f"On this CPU, fine-tuning will take about {time_on_cpu(encodings.encoder, texts)}"
    )


def try_fine_tuning(frozen: Fusion, progress: Progress) -> Fusion:
    """Only the first fold's held-out rows can judge the result, so they alone validate it."""
    plan = frozen.second.plan
    if not plan.folds:
        progress.say(f"{_UNCHANGED} too few rows can be held out to test fine-tuning")
        return frozen
    encoder = fine_tuned(plan.learner, plan.folds[0].training, frozen.fast.device, progress)
    if not encoder:
        progress.say(f"{_UNCHANGED} fine-tuning diverged")
        return frozen
    fast = frozen.fast.first_fold()
    # For a fair test, the rival is fused on the same single fold.
    rival = Fusion.of(fast, frozen.encodings, SILENT) if plan.folds[1:] else frozen
    with frozen.encodings.of(encoder) as encodings:
        tuned = Fusion.of(fast, encodings, progress)
    assert tuned.validation and rival.validation
    if (trial := Trial(tuned.validation, rival.validation)).helps:
        progress.say(f"Kept the fine-tuning: {trial.effect('it')}")
        return tuned
    progress.say(f"{_UNCHANGED} fine-tuning does not clearly help: {trial.effect('it')}")
    return frozen
