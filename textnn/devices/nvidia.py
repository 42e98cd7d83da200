"""Detects and starts an NVIDIA card without importing Keras."""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import suppress

from textnn.support.threads import in_background

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def may_have_card() -> bool:
    """Whether the driver's tools are installed, and the user has not hidden the cards."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not is_hidden and bool(shutil.which("nvidia-smi"))


def has_card() -> bool:
    return may_have_card() and (
        b"GPU 0" in subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).stdout
    )


def wake_card() -> None:
    """Start the card in the background. Both backends then take over its primary context."""
    if may_have_card():
        in_background(_wake)


def _wake() -> None:
    with suppress(OSError):  # the backend will say what is wrong
        driver, card, context = ctypes.CDLL(_DRIVER), ctypes.c_int(), ctypes.c_void_p()
        if not (driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(card), 0)):
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), card)
