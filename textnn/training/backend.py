"""Starts Keras quietly, picks the device, and holds the few lines that differ by backend."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from textnn.errors import TextnnError
from textnn.host import environment, muted
from textnn.mentions import Option

Result = TypeVar("Result")

# Each is read once, when the library is imported or first looks for a GPU.
_QUIET_AND_FRUGAL = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
_BACKENDS = ("tensorflow", "jax")
_OTHER_BACKEND = "textnn trains on tensorflow or jax: set KERAS_BACKEND to one, or unset it"


@contextmanager
def _starting() -> Iterator[None]:
    """Start a library quietly. The user's own settings win."""
    with environment(_QUIET_AND_FRUGAL | dict(os.environ)), muted():
        yield


if "keras" not in sys.modules and os.environ.get("KERAS_BACKEND", "jax") not in _BACKENDS:
    raise TextnnError(_OTHER_BACKEND)
with _starting():
    import keras

NAME = keras.backend.backend()
if NAME not in _BACKENDS:
    raise TextnnError(_OTHER_BACKEND)
_GPU_REMEDY = (
    'install textnn\'s gpu extra (pip install ".[gpu]" in its folder)'
    if NAME == "tensorflow"
    else "install JAX's CUDA build"
) + ", and check the driver with nvidia-smi"

_trained_in: set[int] = set()  # process ids; a forked child inherits its parent's


def on_device(wanted: str, say: Callable[[str], None], work: Callable[[str], Result]) -> Result:
    """Call `work` with "gpu" or "cpu". Under auto, a GPU that fails gives way to the CPU."""
    _refuse_after_fork()
    if wanted != "cpu":
        try:
            if _start(wanted, say):
                say(f"Training on the GPU with Keras ({NAME})")
                return work("gpu")
        except _device_failures() as failure:
            cause = _in_a_line(failure)
            if wanted == "gpu":
                raise TextnnError(
                    f"the GPU failed: {cause}. Use {Option('device', 'cpu')}, or a smaller "
                    f"{Option('batch_size')}"
                ) from failure
            say(f"The GPU failed: {cause}")
            _give_up_gpus()
    say(f"Training on the CPU with Keras ({NAME})")
    with _starting(), keras.device("cpu:0"):
        keras.ops.zeros(1)
    return work("cpu")


def _refuse_after_fork() -> None:
    if _trained_in and os.getpid() not in _trained_in:
        raise TextnnError(
            f"this process was forked from one that had trained, where {NAME} would hang. Start "
            "workers afresh, with multiprocessing.get_context('spawn') or joblib's default backend"
        )
    _trained_in.add(os.getpid())


def _start(wanted: str, say: Callable[[str], None]) -> bool:
    """Start the GPU, and say whether there is one."""
    with _starting():
        if _has_gpu():
            with keras.device("gpu:0"):
                keras.ops.zeros(1)
            return True
    if wanted == "gpu":
        raise TextnnError(f"{NAME} sees no GPU. Use {Option('device', 'cpu')}, or {_GPU_REMEDY}")
    if _has_nvidia_card():
        say(f"This machine has an NVIDIA GPU that {NAME} cannot use: {_GPU_REMEDY}")
    return False


def _has_gpu() -> bool:
    if NAME == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def _device_failures() -> tuple[type[Exception], ...]:
    if NAME == "jax":
        return (RuntimeError,)
    import tensorflow as tf

    return RuntimeError, tf.errors.OpError


def _in_a_line(failure: Exception) -> str:
    if "ResourceExhausted" in type(failure).__name__:
        return "it is out of memory"
    return str(failure).strip().rpartition("\n")[2][:200] or type(failure).__name__


def _give_up_gpus() -> None:
    """A card that cannot start keeps TensorFlow from starting at all, until it is hidden."""
    if NAME == "tensorflow":
        import tensorflow as tf

        with suppress(RuntimeError):  # TensorFlow did start, and keeps its devices
            tf.config.set_visible_devices([], "GPU")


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
