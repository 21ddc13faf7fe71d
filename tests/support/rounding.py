"""Running code under each of the host's rounding modes."""

import ctypes
import ctypes.util
import platform
from contextlib import contextmanager

# To nearest first, then the three directed modes, as <fenv.h> numbers them.
MODES = [i << {"x86_64": 10, "aarch64": 22}.get(platform.machine(), 0) for i in range(4)]


@contextmanager
def rounding(mode):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    before = libm.fegetround()
    assert libm.fesetround(mode) == 0
    try:
        yield
    finally:
        libm.fesetround(before)
