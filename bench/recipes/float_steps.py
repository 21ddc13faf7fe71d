"""The three published steps of a product in floating-point limbs, and the product of word arrays."""

from collections.abc import Callable

from mcldsl.dsl import Alternative, Dispatch, IntPtr, Library, Size, Value, Void, doubles, loop
from mcldsl.kernels.float_limbs import FloatLimbs, products


def naive(f: FloatLimbs, z: Value, x: Value, y: Value) -> None:
    """A carry after every multiply-add."""

    def row(i: Value) -> None:
        factor = f.read(f.at(x, i), 0)

        def step(j: Value, carry: Value) -> Value:
            total = doubles.fma(factor, f.read(f.at(y, j), 0), f.read(f.at(z, i + j), 0))
            limb, carry = doubles.split(total + carry, f.width)
            f.write(limb, f.at(z, i + j), 0)
            return carry

        f.write(loop(f.size, step, f.zero, below=1 << f.width), f.at(z, i), f.size)

    loop(f.size, lambda j: f.write(f.zero, f.at(z, j), 0))
    loop(f.size, row)


# Each step, with the side of its blocks.
STEPS: dict[str, tuple[Callable[[FloatLimbs, Value, Value, Value], None], int]] = {
    "blocked": (FloatLimbs.product, 4),
    "delayed": (FloatLimbs.product, 1),
    "naive": (naive, 1),
}


def library(bits: int, lanes: int, needs: frozenset[str]) -> Library:
    """steps_NAME(z, x, y) for each step, and steps_words(z, x, y, n), on vectors of `lanes` doubles."""

    def define(name: str, body: Callable[..., None], *args: Value) -> None:
        bodies = [Alternative("wide", body, needs), Alternative("other", body)]
        Dispatch(f"steps_{name}", Void, *args, alternatives=bodies)

    with Library("steps") as steps:
        for name, (step, block) in STEPS.items():
            f = FloatLimbs.of(bits, lanes, block=block)
            define(name, lambda *args, f=f, step=step: step(f, *args), *(doubles.Pointer() for _ in range(3)))
        define("words", lambda *args: products(bits, lanes, *args), *(IntPtr(64) for _ in range(3)), Size())
    return steps
