"""The second MLP, which reads the encoder's average, and the choice of texts that need it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from textnn.averages.base import Average
from textnn.model.mlp import MLP
from textnn.model.scoring import Scored, scored
from textnn.tasks import Saturation, Task, saturated
from textnn.text.texts import Texts


@dataclass(frozen=True)
class Second:
    """A text sent to the encoder scores `mlp`'s output plus `fast_weight` times its fast scores."""

    mlp: MLP
    fast_weight: Any  # one number, or a list with one for each label
    margin: float | None  # a smaller margin sends a text to the encoder; None sends every text
    fast_task: Task  # with the cutoff that suits the fast model alone
    mode: str  # unsure or always
    saturation: Saturation | None = None  # calibrates the combined scores

    def asked(self, fast: Scored) -> np.ndarray:
        """Mark the texts that go through the encoder."""
        if self.mode == "always" or self.margin is None:
            return ~fast.empty
        return ~fast.empty & (margins(fast, self.fast_task) < self.margin)

    def refined(self, fast: Scored, average: Average, texts: Texts) -> Scored:
        if (asked := self.asked(fast)).any():
            own = scored([average], self.mlp, texts[asked]).scores
            own += np.float32(self.fast_weight) * fast.scores[asked]
            fast.scores[asked] = saturated(own, self.saturation)
        return fast._replace(known=fast.known | asked)


def margins(fast: Scored, task: Task) -> np.ndarray:
    """How sure the fast model is. It is least sure of a text in which it knows nothing."""
    return np.where(fast.known, task.margins(fast.scores), -1)
