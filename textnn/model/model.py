"""A trained model. It never changes, so threads can share it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from textnn.averages.base import Average
from textnn.averages.contextual import ContextualAverage
from textnn.averages.kinds import KINDS
from textnn.compiled import Floats, Keys
from textnn.files.outputs import atomic
from textnn.files.reading import Reader, ReadOptions
from textnn.files.reading.input_columns import InputColumns
from textnn.model import checks, file, rules
from textnn.model.about import About
from textnn.model.inputs import read_inputs
from textnn.model.mlp import MLP
from textnn.model.promises import Promises, among
from textnn.model.reference import Reference
from textnn.model.scoring import Scored, averaged, scored
from textnn.model.second import Second
from textnn.model.warming import warmed
from textnn.support.errors import TextnnError, require
from textnn.support.keywords import for_python
from textnn.support.mentions import Option
from textnn.support.options import DEVICES, ENCODER_MODES, Rule
from textnn.support.threads import cores, in_order
from textnn.tasks import TASKS, Saturation, Task
from textnn.tasks.decisions import Decisions, Outputs
from textnn.tasks.multitarget import END
from textnn.text.texts import Texts
from textnn.text.tokens import Tokens, tokenize

Result = TypeVar("Result")
Work = Callable[["Model", Texts], Result]
Kind = TypeVar("Kind", bound=Average)

_CHUNKS_FOR_GPU = 3


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    task: Task
    labels: list[Any]
    averages: tuple[Average, ...]
    mlp: MLP
    priors: np.ndarray  # the output for a text in which the model knows nothing
    promises: Promises | None  # the thresholds for --precision and --recall, from validation
    fingerprints: Keys | None  # sorted hashes of the training texts
    about: About
    second: Second | None = None  # the MLP for the encoder's average; `mlp` reads the others
    corpus_fingerprints: Keys | None = None  # sorted
    html: bool = False  # it was trained on the visible text of HTML, and reads texts likewise
    mail: tuple[str, ...] = ()  # it was trained on these columns of mail, and takes whole mails
    inputs: InputColumns | None = None  # the columns that it reads beside the text
    reference: Reference | None = None  # validation statistics, for `survey`

    @cached_property
    def classes_(self) -> Any:
        """The labels, in the order of `predict_proba`'s columns. Several targets have a list."""
        if not self.task.has_labels:
            raise AttributeError("a regression model has no classes_")
        return self.task.by_target([_as_array(self.labels[block]) for block in self.task.blocks])

    @cached_property
    def answers(self) -> np.ndarray:
        """The labels by their numbers in `Decisions`, in which -1 stands for None."""
        return np.array([*self.labels, None], object)

    def predict(self, texts: Any) -> Any:
        """Return an array of labels or numbers; for a multi-label model, a list of label lists.

        Several targets give a column for each, with None where a path ends early.
        """
        classes = self._classes
        found = self._stack(lambda m, chunk: m.task.predicted(m.outputs(chunk), classes), texts)
        return found.tolist() if self.task.is_multilabel else found

    def predict_proba(self, texts: Any) -> Any:
        """Return probabilities, texts by labels. A text with nothing known gets the priors.

        Several targets give a list, with such an array for each.
        """
        self._require_probabilities()
        found = self._stack(lambda model, chunk: model.outputs(chunk).values, texts)
        return self.task.by_target([found[:, block] for block in self.task.blocks])

    @for_python
    def top(
        self,
        texts: Any,
        k: int | None = None,
        threshold: float | None = None,
        precision: float | None = None,
        *,
        only: Any = None,
        recall: float | None = None,
    ) -> list[list[tuple[Any, float]]]:
        """Return each text's (label, probability) pairs, best first, as `textnn predict` does.

        Several targets give a pair for each, which is (None, None) where one gets no answer.
        `only` is a label, or a list of them: each is given if it passes, whatever its rank.
        """
        self._require_probabilities()
        only = () if only is None else only
        rule = Rule(k=k, threshold=threshold, precision=precision, only=only, recall=recall)
        decisions = self.decide(self.encoded(texts), rule, cores())
        labels, values = self.answers[decisions.columns].tolist(), decisions.values.tolist()
        pairs = zip(labels, decisions.or_none(values), strict=True)
        return decisions.split(list(pairs))

    @for_python
    def threshold(
        self, label: Any, *, precision: float | None = None, recall: float | None = None
    ) -> float:
        """Return the probability from which to keep a label, to promise its precision or recall."""
        return self.promise(label, precision=precision, recall=recall)["threshold"]

    @for_python
    def promise(
        self, label: Any, *, precision: float | None = None, recall: float | None = None
    ) -> dict[str, float]:
        """Return that `threshold` with its `precision` and `recall`: one promised, one expected."""
        self._require_probabilities()
        if (precision is None) == (recall is None):
            raise TextnnError(f"give one of {Option('precision')} and {Option('recall')}")
        promise = Rule(precision=precision, recall=recall).promise
        assert promise
        return rules.label_promise(self, self.column(label), *promise)

    def transform(self, texts: Any) -> Floats:
        """Return each text's averaged embeddings, side by side."""
        return self._stack(
            lambda m, chunk: averaged(m.averages, chunk, tokenize(chunk)).matrix, texts
        )

    @for_python
    def using_encoder(self, mode: str | None) -> "Model":
        """Return this model with its encoder asked never, when unsure, or always."""
        if mode not in (None, *ENCODER_MODES):
            raise TextnnError(
                f"{Option('use_encoder')} takes {', '.join(ENCODER_MODES)}, not {mode!r}"
            )
        if mode in (None, self.second.mode if self.second else "never"):
            return self
        if not (self.second and self.about.encoder and mode):
            raise TextnnError(
                f"this model holds no encoder. Train one with {Option('encoder', 'english')} and "
                f"{Option('use_encoder', 'always')}"
            )
        # The scores and thresholds were measured in the other mode.
        about = replace(self.about, validation=None, encoder=replace(self.about.encoder, mode=mode))
        model = replace(self, promises=None, reference=None, about=about)
        if mode == "never":
            return replace(model, task=self.second.fast_task, averages=self._fast, second=None)
        return replace(model, second=replace(self.second, mode=mode))

    @for_python
    def on_device(self, device: str) -> "Model":
        """Return this model with its encoder on "cpu" or "gpu". The rest stays on the CPU."""
        if device not in DEVICES:
            raise TextnnError(f"{Option('device')} takes {' or '.join(DEVICES)}, not {device!r}")
        contextual = self.average(ContextualAverage)
        if not contextual or contextual.encoder.device == device:
            return self
        if device == "gpu":
            from textnn.devices.backend import start_gpu

            start_gpu(required=True)
        return self._with_contextual(encoder=contextual.encoder.on(device))

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic(os.fspath(path)) as stream:
            stream.write(dumps(self))

    def __reduce__(self) -> tuple:
        return loads, (dumps(self),)

    def __repr__(self) -> str:
        return f"<textnn {self.task.name} model, {len(self.labels)} labels>"

    def encoded(self, texts: Any) -> Texts:
        """Return a caller's texts or records as this model reads them."""
        return texts if isinstance(texts, Texts) else read_inputs(self, texts)

    def reader(self, options: ReadOptions, notify: Callable[[str], None]) -> Reader:
        """Return a reader that gives this model what it was trained on."""
        return Reader(options, notify, self.html, self.inputs, self.reads_segments, self.mail)

    @property
    def reads_segments(self) -> bool:
        """Whether it keeps a record's text columns apart."""
        contextual = self.average(ContextualAverage)
        return bool(contextual and contextual.encoder.facts.segments)

    def average(self, kind: type[Kind]) -> Kind | None:
        return next((one for one in self.averages if isinstance(one, kind)), None)

    def scored(self, texts: Texts, tokens: Tokens | None = None) -> Scored:
        fast = scored(self._fast, self.mlp, texts, tokens)
        return self.second.refined(fast, self.averages[-1], texts) if self.second else fast

    @property
    def _fast(self) -> tuple[Average, ...]:
        return self.averages[:-1] if self.second else self.averages

    def spread_over(self, threads: int) -> tuple["Model", int]:
        """Divide up the threads: return the model to run, and how many chunks to run at once.

        An encoder on the CPU takes all the threads for one chunk, which is seconds of work for it.
        """
        if threads == 1 or not (contextual := self.average(ContextualAverage)):
            return self, threads
        if contextual.encoder.device == "gpu":  # tokenise the next chunks while the GPU works
            return self, min(threads, _CHUNKS_FOR_GPU)
        return self._with_contextual(threads=threads), 1

    def with_cache(self, cache: Any) -> "Model":
        """Return this model with its encoder using an EncodingCache, or no cache for None."""
        return self._with_contextual(cache=cache)

    def _with_contextual(self, **changes: Any) -> "Model":
        if not (contextual := self.average(ContextualAverage)):
            return self
        return replace(self, averages=(*self._fast, replace(contextual, **changes)))

    def outputs(self, texts: Texts) -> Outputs:
        """Run one chunk of texts through the model."""
        return self.scored(texts).outputs(self.task, self.priors)

    def decide(self, texts: Texts, rule: Rule, threads: int = 1) -> Decisions:
        """Choose the labels to show for each text."""
        work = partial(rules.decided, rule=self.settled(rule))
        return Decisions.joined(list(self.map(work, texts, threads)))

    def settled(self, rule: Rule) -> Rule:
        """Check that a rule fits this model, and return it as it will be applied."""
        return rules.settled(self, rule)

    def how_to_validate(self) -> str:
        """Name the remedy for a model that holds no validation."""
        if self.about.shrunk_to:
            return (
                f"Shrink the original with {Option('valid')}, on labelled rows that it "
                "never trained on"
            )
        if self.about.encoder and self.about.encoder.mode != self.about.options["use_encoder"]:
            return f"Leave out {Option('use_encoder')}, or train with the mode that you want"
        if self.about.options.get("holdout") == 0:
            return f"Train it again, without {Option('holdout', 0)}"
        return "Train it again, with enough rows to validate on"

    def has_seen(self, fingerprints: Keys) -> np.ndarray:
        """Mark the texts that are known to have been in the training data."""
        return among(fingerprints, self.fingerprints) & (fingerprints != 0)

    @cached_property
    def names(self) -> list[str]:
        """The labels as options name them."""
        return self.task.names(self.labels)

    def column(self, label: Any) -> int:
        if (found := self._columns.get(str(label))) is None:
            names = self.names
            shown = ", ".join(names[:20]) + (", ... (see `textnn info`)" if names[20:] else "")
            raise TextnnError(f"the model has no label {label!r}. It has: {shown}")
        return found

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names)}

    def slices(self, texts: Texts) -> Iterator[slice]:
        """Cut texts into chunks. A row's scores take memory too, if there are many labels."""
        return texts.slices(len(self.labels) // 8)

    def map(self, work: Work[Result], texts: Texts, threads: int) -> Iterator[Result]:
        """Apply `work` to the model and each chunk, in order. No texts count as one empty chunk."""
        chunks = [texts[rows] for rows in self.slices(texts)] if len(texts) > 1 else [texts]
        model, threads = self.spread_over(threads)
        yield from in_order(partial(work, model), chunks, threads if len(chunks) > 1 else 1)

    def _stack(self, work: Work[np.ndarray], given: Any) -> np.ndarray:
        texts = self.encoded(given)
        if len(texts) == 1:
            return work(self, texts)
        return np.concatenate([*self.map(work, texts, cores())])

    @cached_property
    def _classes(self) -> np.ndarray:
        return self.answers if self.task.target_names else _as_array(self.labels)

    @cached_property
    def ends(self) -> list[int]:
        """The END labels, which say that a hierarchy's path stops above their level."""
        return [
            at for at, label in enumerate(self.labels) if label == END and self.task.target_names
        ]

    def _require_probabilities(self) -> None:
        if not self.task.has_labels:
            raise TextnnError("a regression model has no probabilities: use predict")


def _as_array(labels: list[Any]) -> np.ndarray:
    return np.array(labels, object if str in map(type, labels) else None)


@for_python
def load(
    path: str | os.PathLike[str], use_encoder: str | None = None, device: str = "cpu"
) -> Model:
    """Open a model written by `textnn train` or by `save`, ready to answer without delay."""
    return warmed(load_cold(os.fspath(path), use_encoder, device))


def load_cold(path: str, use_encoder: str | None = None, device: str = "cpu") -> Model:
    """Open a model without warming it up, so that a command loads only the kernels it uses."""
    model = assembled(file.unpacked(file.read(path), path), path).using_encoder(use_encoder)
    # Fail now, and not at the first text that needs the encoder.
    if model.average(ContextualAverage):
        require("onnxruntime")
    return model.on_device(device)


def loads(data: bytes, name: str = "the model") -> Model:
    return warmed(assembled(file.unpacked(data, name), name))


def dumps(model: Model) -> bytes:
    arrays = file.prefixed("mlp.", model.mlp.arrays) | {"priors": model.priors}
    facts: dict[str, Any] = {
        "task": {"name": model.task.name, **asdict(model.task)},
        "labels": model.labels,
        "averages": [],
        "mlp": {"activation": model.mlp.activation, "saturation": model.mlp.saturation},
        "about": model.about.as_json(),
    }
    for number, average in enumerate(model.averages):
        own_facts, own_arrays = average.state()
        facts["averages"].append({"kind": average.kind, **own_facts})
        arrays |= file.prefixed(f"averages.{number}.", own_arrays)
    if model.html:
        facts["html"] = True
    if model.mail:
        facts["mail"] = model.mail
    if model.inputs:
        facts["input_columns"] = asdict(model.inputs)
    if second := model.second:
        arrays |= file.prefixed("second.", second.mlp.arrays)
        facts["second"] = {
            "activation": second.mlp.activation,
            "fast_weight": second.fast_weight,
            "margin": second.margin,
            "fast_task": asdict(second.fast_task),
            "mode": second.mode,
            "saturation": second.saturation,
        }
    for part in filter(None, [model.promises, model.reference]):
        own_facts, own_arrays = part.state()
        facts, arrays = facts | own_facts, arrays | own_arrays
    if model.fingerprints is not None:
        arrays["fingerprints"] = model.fingerprints
    if model.corpus_fingerprints is not None:
        arrays["corpus_fingerprints"] = model.corpus_fingerprints
    return file.packed(file.Contents(facts, arrays))


def assembled(contents: file.Contents, name: str) -> Model:
    facts, arrays = contents
    try:
        unknown = [one["kind"] for one in facts["averages"] if one["kind"] not in KINDS]
        if not unknown:
            task, averages = dict(facts["task"]), map(dict, facts["averages"])
            kind = TASKS[task.pop("name")]
            model = Model(
                task=kind(**task),
                labels=facts["labels"],
                averages=tuple(
                    KINDS[one.pop("kind")].restored(one, contents.under(f"averages.{number}."))
                    for number, one in enumerate(averages)
                ),
                mlp=MLP(
                    contents.under("mlp."), facts["mlp"]["activation"], _saturation(facts["mlp"])
                ),
                priors=arrays["priors"],
                promises=Promises.restored(contents),
                fingerprints=arrays.get("fingerprints"),
                about=About.from_json(facts["about"]),
                second=_second(contents) if "second" in facts else None,
                corpus_fingerprints=arrays.get("corpus_fingerprints"),
                reference=Reference.restored(contents),
                html=facts.get("html", False),
                mail=tuple(map(str, facts.get("mail", ()))),
                inputs=InputColumns(**facts["input_columns"]) if "input_columns" in facts else None,
            )
            checks.check(model)
            return model
    except checks.Misfit as error:
        raise TextnnError(
            f"{name} has parts that do not fit ({error}). Copy or train it again"
        ) from error
    except file.DAMAGE as error:
        raise file.damaged(name) from error
    raise TextnnError(f"{name} holds a newer kind of average ({unknown[0]}): upgrade textnn")


def _second(contents: file.Contents) -> Second:
    facts = contents.facts["second"]
    mlp = MLP(contents.under("second."), facts["activation"])
    task = TASKS[contents.facts["task"]["name"]](**facts["fast_task"])
    return Second(
        mlp, facts["fast_weight"], facts["margin"], task, facts["mode"], _saturation(facts)
    )


def _saturation(facts: dict[str, Any]) -> Saturation | None:
    return Saturation(*facts["saturation"]) if facts.get("saturation") else None
