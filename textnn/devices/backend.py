"""Starts Keras quietly, picks the device, and holds the few lines that differ by backend."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event
from typing import Any, NamedTuple, TypeVar

import numpy as np

from textnn.devices.nvidia import has_card
from textnn.support.errors import TextnnError
from textnn.support.host import NEEDLESS_FOR_KERAS, environment, hidden, muted
from textnn.support.mentions import Option

Result = TypeVar("Result")

# Each is read once, when the library is imported or first looks for a GPU.
_QUIET_AND_FRUGAL = {
    "KERAS_BACKEND": "tensorflow",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}
# Autotuning takes seconds, and picks other kernels from run to run.
_REPEATABLE = {
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_exclude_nondeterministic_ops": True,
}
_BFLOAT_SINCE = 8  # NVIDIA's compute capability
_BACKENDS = ("tensorflow", "jax")
_OTHER_BACKEND = "textnn trains on tensorflow or jax: set KERAS_BACKEND to one, or unset it"
_started = Event()


@contextmanager
def _starting() -> Iterator[None]:
    """Start a library quietly. The user's own settings win.

    Once a device has started there is nothing to hush, and other threads' messages must get out.
    """
    with ExitStack() as stack:
        if not _started.is_set():
            stack.enter_context(environment(_QUIET_AND_FRUGAL | dict(os.environ)))
            stack.enter_context(muted())
        yield


if "keras" not in sys.modules and os.environ.get("KERAS_BACKEND", "jax") not in _BACKENDS:
    raise TextnnError(_OTHER_BACKEND)
with _starting(), hidden(*NEEDLESS_FOR_KERAS):
    import keras

NAME = keras.backend.backend()
if NAME not in _BACKENDS:
    raise TextnnError(_OTHER_BACKEND)
COMPILES_EACH_SHAPE = NAME == "jax"
_GPU_REMEDY = (
    'install textnn\'s gpu extra (pip install ".[gpu]" in its folder)'
    if NAME == "tensorflow"
    else "install JAX's CUDA build"
) + ", and check the driver with nvidia-smi"

_trained_in: set[int] = set()  # process ids; a forked child inherits its parent's


class GpuFailed(TextnnError):
    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"the GPU failed: {cause}. Use {Option('device', 'cpu')}{remedy}")
        self.cause = cause


class ArraySpec(NamedTuple):
    """An array that a compiled function takes."""

    shape: tuple[int | None, ...]
    dtype: str = "float32"


def on_device(wanted: str, say: Callable[[str], None], work: Callable[[str], Result]) -> Result:
    """Call `work` with "gpu" or "cpu". Under auto, a GPU that fails gives way to the CPU."""
    if wanted == "cpu":
        _refuse_after_fork()
    else:
        try:
            if start_gpu(required=wanted == "gpu"):
                say(f"Training on the GPU with Keras ({NAME})")
                with watching_gpu():
                    return work("gpu")
            if has_card():
                say(f"Training on the CPU, since {NAME} cannot use the NVIDIA GPU: {_GPU_REMEDY}")
        except GpuFailed as failure:
            if wanted == "gpu":
                raise GpuFailed(
                    failure.cause, f", or a smaller {Option('batch_size')}"
                ) from failure
            say(f"Training on the CPU, since the GPU failed: {failure.cause}")
            _give_up_gpus()
    with _starting(), keras.device("cpu:0"):
        keras.ops.zeros(1)
    _started.set()
    return work("cpu")


@contextmanager
def watching_gpu(*others: type[Exception]) -> Iterator[None]:
    """Turn device errors into GpuFailed. Other errors are bugs that a CPU fallback would hide."""
    try:
        yield
    except (*_device_failures(), *others) as failure:
        raise GpuFailed(_in_a_line(failure)) from failure


def _refuse_after_fork() -> None:
    if _trained_in and os.getpid() not in _trained_in:
        raise TextnnError(
            f"this process was forked from one that had trained, where {NAME} would hang. Start "
            "workers afresh, with multiprocessing.get_context('spawn') or joblib's default backend"
        )
    _trained_in.add(os.getpid())


def start_gpu(required: bool) -> bool:
    """Start the GPU, and say whether there is one."""
    _refuse_after_fork()
    with _starting(), watching_gpu(RuntimeError):  # which is how a backend fails to start
        if _has_gpu():
            with keras.device("gpu:0"):
                keras.ops.zeros(1)
            _started.set()
            return True
    if required:
        raise TextnnError(f"{NAME} sees no GPU. Use {Option('device', 'cpu')}, or {_GPU_REMEDY}")
    return False


def _has_gpu() -> bool:
    if NAME == "jax":
        import jax

        return jax.default_backend() == "gpu"
    import tensorflow as tf

    return bool(tf.config.get_visible_devices("GPU"))


def _device_failures() -> tuple[type[Exception], ...]:
    if NAME == "jax":
        import jax

        return (jax.errors.JaxRuntimeError,)
    import tensorflow as tf

    kinds = "ResourceExhausted", "Internal", "Unknown", "Unavailable", "FailedPrecondition"
    return tuple(getattr(tf.errors, f"{kind}Error") for kind in (*kinds, "Unimplemented"))


def _in_a_line(failure: Exception) -> str:
    if "ResourceExhausted" in type(failure).__name__ or "RESOURCE_EXHAUSTED" in str(failure):
        return "it is out of memory"
    return str(failure).strip().rpartition("\n")[2][:200] or type(failure).__name__


def _give_up_gpus() -> None:
    """A card that cannot start keeps TensorFlow from starting at all, until it is hidden."""
    if NAME == "tensorflow":
        import tensorflow as tf

        with suppress(RuntimeError):  # TensorFlow did start, and keeps its devices
            tf.config.set_visible_devices([], "GPU")


def narrow_type(device: str) -> str:
    """Name the type in which the device multiplies large matrices fastest."""
    capability = "0"
    if device == "gpu" and NAME == "jax":
        import jax

        capability = getattr(jax.devices()[0], "compute_capability", capability)
    elif device == "gpu":
        import tensorflow as tf

        for card in tf.config.get_visible_devices("GPU")[:1]:
            details = tf.config.experimental.get_device_details(card)
            capability = str(details.get("compute_capability", [0])[0])
    major = capability.partition(".")[0]
    return "bfloat16" if major.isdecimal() and int(major) >= _BFLOAT_SINCE else "float32"


def building(device: str) -> Any:
    """Return the device scope in which to create variables.

    Under JAX it is the CPU, to avoid compiling each initialiser for the GPU. JAX moves the values
    to where they are used.
    """
    return keras.device(f"{'cpu' if NAME == 'jax' else device}:0")


def variable(value: np.ndarray, device: str, trainable: bool = True) -> Any:
    with keras.device(f"{device}:0"):
        return keras.Variable(
            np.asarray(value, order="C"), dtype=value.dtype.name, trainable=trainable
        )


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


def compiled(
    step: Callable[..., Any], specs: list[ArraySpec], variables: list
) -> Callable[..., Any]:
    """Compile a function that takes arrays matching `specs`, and reads or assigns to `variables`.

    The result takes a list of variables first: those, or others like them to use in their place.
    So threads can share one compiled function, each with variables of its own.
    """
    compiler = _for_tensorflow if NAME == "tensorflow" else _for_jax
    return compiler(step, specs, variables)


def _for_tensorflow(step: Callable[..., Any], specs: list[ArraySpec], variables: list) -> Any:
    import tensorflow as tf

    signature = [tf.TensorSpec(*spec) for spec in specs]
    graph = tf.function(step, autograph=False).get_concrete_function(*signature)
    graph.add_to_graph()
    places = {id(variable.value.handle): at for at, variable in enumerate(variables)}
    captured = [(places.get(id(tensor)), tensor) for tensor in graph.captured_inputs]
    types, structure = [output.dtype for output in graph.outputs], graph.structured_outputs
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True).SerializeToString()

    def call(own: list, *arguments: Any) -> Any:
        # Unlike a call of the graph itself, this runs on the caller's thread, and checks less.
        handles = [tensor if at is None else own[at].value.handle for at, tensor in captured]
        outputs = tf.raw_ops.StatefulPartitionedCall(
            args=[*arguments, *handles], Tout=types, f=graph, config_proto=config
        )
        return tuple(outputs) if isinstance(structure, tuple) else outputs[0]

    return call


def _for_jax(step: Callable[..., Any], _specs: list[ArraySpec], variables: list) -> Any:
    import jax

    def pure(values: list, *arguments: Any) -> tuple:
        with keras.StatelessScope(list(zip(variables, values, strict=True))) as scope:
            before = list(map(scope.get_current_value, variables))
            result = step(*arguments)
        after = map(scope.get_current_value, variables)
        return result, {at: value for at, value in enumerate(after) if value is not before[at]}

    program = jax.jit(pure, compiler_options=_REPEATABLE)

    def call(own: list, *arguments: Any) -> Any:
        result, assigned = program([variable.value for variable in own], *arguments)
        for at, value in assigned.items():
            own[at].assign(value)
        return result

    return call
