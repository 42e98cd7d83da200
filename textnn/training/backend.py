"""Starts Keras quietly, picks the device, and holds the few lines that differ by backend."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from textnn.errors import TextnnError


@contextmanager
def _muted() -> Iterator[None]:
    """Some of TensorFlow's start-up lines ignore its log level, so the descriptor is closed."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
if os.environ["KERAS_BACKEND"] not in ("tensorflow", "jax"):
    raise TextnnError("textnn trains on tensorflow or jax: set KERAS_BACKEND to one, or unset it")
with _muted():
    import keras

NAME = keras.backend.backend()
_GPU_REMEDY = (
    'install textnn\'s gpu extra (pip install ".[gpu]" in its folder)'
    if NAME == "tensorflow"
    else "install JAX's CUDA build"
) + ", and check the driver with nvidia-smi"


def choose_device(wanted: str, say: Callable[[str], None]) -> str:
    """Return "cpu" or "gpu"."""
    if wanted == "cpu":
        return "cpu"
    with _muted():
        if _has_gpu():
            return "gpu"
    if wanted == "gpu":
        raise TextnnError(f"{NAME} sees no GPU. Use --device cpu, or {_GPU_REMEDY}")
    if _has_nvidia_card():
        say(f"This machine has an NVIDIA GPU that {NAME} cannot use: {_GPU_REMEDY}")
    return "cpu"


def _has_gpu() -> bool:
    if NAME == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import tensorflow as tf

    if found := bool(tf.config.list_physical_devices("GPU")):
        tf.config.experimental.enable_op_determinism()
    return found


def _has_nvidia_card() -> bool:
    tool = shutil.which("nvidia-smi")
    if not tool or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return b"GPU 0" in subprocess.run([tool, "-L"], capture_output=True, check=False).stdout


def with_gradients(function: Callable[[list], tuple], inputs: list) -> tuple[Any, Any, list]:
    """Call a function that returns a loss and an extra; return both, and the loss's gradients."""
    if NAME == "jax":
        import jax

        (loss, extra), gradients = jax.value_and_grad(function, has_aux=True)(inputs)
        return loss, extra, gradients
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(inputs)
        loss, extra = function(inputs)
    return loss, extra, tape.gradient(loss, inputs)


def compiled(step: Callable[..., Any], shapes: list[tuple], variables: list) -> Callable[..., Any]:
    """Compile a function that takes float arrays of these shapes, and assigns to `variables`."""
    if NAME == "tensorflow":
        import tensorflow as tf

        specs = [tf.TensorSpec(shape) for shape in shapes]
        return tf.function(step, autograph=False).get_concrete_function(*specs)
    import jax

    @jax.jit
    def pure(values: list, *arguments: Any) -> tuple:
        with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
            result = step(*arguments)
        return result, [scope.get_current_value(variable) for variable in variables]

    def call(*arguments: Any) -> Any:
        result, values = pure([variable.value for variable in variables], *arguments)
        for variable, value in zip(variables, values, strict=True):
            variable.assign(value)
        return result

    return call
