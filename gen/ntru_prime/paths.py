"""One description of a function, compiled for each width of vector."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mcldsl.dsl import Alternative, Dispatch, IntPtr, Value, Void
from mcldsl.kernels import backend_function


class Path(NamedTuple):
    name: str
    needs: tuple[str, ...]
    bits: int

    def lanes(self, bits: int) -> int:
        return self.bits // bits

    def lanes_or_one(self, bits: int) -> int:
        """For work that is faster in plain registers than in vectors that may be emulated."""
        return self.lanes(bits) if self.needs else 1


PATHS = (
    Path("avx512", ("avx512",), 512),
    Path("avx2", ("avx2",), 256),
    Path("neon", ("neon",), 128),
    Path("portable", (), 128),
)

Parameter = Callable[..., Value]


def reads(bits: int) -> Parameter:
    return partial(IntPtr, bits, const=True)


def writes(bits: int) -> Parameter:
    return partial(IntPtr, bits, const=False)


def vectorised(*parameters: Parameter, result: Value = Void) -> Callable[[Callable[..., object]], Dispatch]:
    """Turn `body(path, *arguments)` into a private function, which takes the best path that its CPU has."""

    def define(body: Callable[..., object]) -> Dispatch:
        _, *names = inspect.signature(body).parameters
        arguments = [make(name=name) for make, name in zip(parameters, names, strict=True)]
        bodies = [Alternative(path.name, partial(body, path), frozenset(path.needs)) for path in PATHS]
        return Dispatch(body.__name__, result, *arguments, alternatives=bodies, private=True)

    return define


def define_backend(name: str) -> None:
    names = ", ".join(f'"{path.name}"' for path in PATHS)
    backend_function(
        name, {path.name: path.needs for path in PATHS}, f"The path that this CPU takes: one of {names}."
    )
