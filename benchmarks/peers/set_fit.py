"""SetFit, as its paper sets it up for few labels. It runs in .venv-peers.

train ENCODER TABLE MODEL ITERATIONS    TABLE has a `label<TAB>text` header
score MODEL TABLE                       prints the accuracy
"""

import os
import sys
from pathlib import Path
from statistics import mean

import torch
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.datasets import rows


def train(name: str, table: str, folder: str, iterations: str) -> None:
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    labels, texts = zip(*rows(Path(table)), strict=True)
    model = SetFitModel.from_pretrained(name, device="cpu", local_files_only=True)
    settings = TrainingArguments(
        output_dir=folder, num_iterations=int(iterations), save_strategy="no", report_to="none"
    )
    examples = Dataset.from_dict({"text": texts, "label": labels})
    Trainer(model=model, args=settings, train_dataset=examples).train()
    model.save_pretrained(folder)


def score(folder: str, table: str) -> None:
    labels, texts = zip(*rows(Path(table)), strict=True)
    found = SetFitModel.from_pretrained(folder, device="cpu").predict(list(texts))
    print(mean(int(one == label) for one, label in zip(found, labels, strict=True)))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
