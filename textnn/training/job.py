"""Everything that one training run is given."""

from dataclasses import dataclass

from textnn.data.corpus import Corpus
from textnn.data.examples import Examples
from textnn.data.weak import WeakRows
from textnn.encoder.encoder import Encoder
from textnn.files.reading import LabelOptions
from textnn.support.options import TrainOptions
from textnn.training.columns import ColumnUse
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.folds import FOLDS, Split, Splitter
from textnn.training.learner import Learner
from textnn.training.sizes import is_large
from textnn.training.word_vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    examples: Examples
    options: TrainOptions
    columns: ColumnUse
    valid: Split | None
    corpus: Corpus | None
    weak: WeakRows | None
    vectors: Vectors | None
    encoder: Encoder | None
    encodings: Encodings | None  # with --use-encoder never, these are made only to guess labels
    # How the labels were written, which the model remembers.
    labelling: LabelOptions
    matrix_columns: int | None

    @property
    def skips_validation(self) -> bool:
        return self.options.holdout == 0 and not self.valid

    def learner(self) -> Learner:
        return Learner.of(self.examples, self.options, self.vectors, self.columns.predictive)

    def splitter(self) -> Splitter:
        folds = 2 if self.weak and is_large(self.weak) else FOLDS  # each learns many weak rows
        # A fine-tuned encoder never trains on held-out rows, so do not hold out near-copies too.
        return Splitter(self.examples, self.options.seed, not self.options.fine_tune, folds)
