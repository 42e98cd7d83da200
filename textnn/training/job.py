"""Everything that one training run is given."""

from dataclasses import dataclass

from textnn.data.corpus import Corpus
from textnn.data.examples import Examples
from textnn.encoder.encoder import Encoder
from textnn.files.reading import LabelOptions
from textnn.support.options import TrainOptions
from textnn.training.columns import ColumnUse
from textnn.training.encoder_stage.encodings import Encodings
from textnn.training.valid_rows import ValidRows
from textnn.training.word_vectors import Vectors


@dataclass(frozen=True, kw_only=True)
class Job:
    examples: Examples
    options: TrainOptions
    columns: ColumnUse
    valid: ValidRows | None
    corpus: Corpus | None
    vectors: Vectors | None
    encoder: Encoder | None
    encodings: Encodings | None  # with --use-encoder never, these are made only for a corpus
    # How the labels were written, which the model remembers.
    labelling: LabelOptions
    matrix_columns: int | None

    @property
    def kept_encodings(self) -> Encodings | None:
        """The encodings, unless the encoder is to be left out of the model."""
        return None if self.options.use_encoder == "never" else self.encodings
