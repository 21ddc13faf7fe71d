"""The quadratic extension."""

import functools
from collections.abc import Callable
from typing import Any

from .. import models, quadratic
from ..contract import FLAG, PAIR, Integer, Operation, Param, Variant, needs_prime, output

_Z, _X, _Y = output("z", PAIR), Param("x", PAIR), Param("y", PAIR)


def _operation(
    name: str,
    inputs: tuple[Param, ...],
    equation: str,
    model: Callable[..., Any],
    result: Integer | None = None,
) -> Operation:
    """A pair is itself a tuple, so each model returns a tuple of its outputs even if there is only one."""
    outputs = model if result else lambda *args: (model(*args),)
    return Operation(f"ext2_{name}", (_Z, *inputs), equation, outputs, result, unavailable=needs_prime)


OPERATIONS = [
    _operation("add", (_X, _Y), "z = x + y", lambda f, x, y: (x[0] + y[0], x[1] + y[1])),
    _operation("sub", (_X, _Y), "z = x - y", lambda f, x, y: (x[0] - y[0], x[1] - y[1])),
    _operation("neg", (_X,), "z = -x", lambda f, x: (-x[0], -x[1])),
    _operation("mul", (_X, _Y), "z = x * y", lambda f, x, y: models.pair_product(f.p, f.u_squared, x, y)),
    _operation("sqr", (_X,), "z = x * x", lambda f, x: models.pair_product(f.p, f.u_squared, x, x)),
    _operation("inv", (_X,), "z = 1 / x; but z = 0 if x = 0", models.pair_inverse),
    _operation(
        "sqrt",
        (_X,),
        "z * z = x, z's first nonzero coefficient is even, and the result is 1; or z = 0 and the result is 0",
        models.pair_sqrt,
        FLAG,
    ),
]

VARIANTS = [
    *(
        Variant(f"ext2_{name}", "halves", functools.partial(quadratic.each_half, name), on_memory=True)
        for name in ("add", "sub", "neg")
    ),
    Variant("ext2_mul", "karatsuba", quadratic.mul, on_memory=True),
    Variant(
        "ext2_mul",
        "lazy",
        quadratic.mul_lazily,
        on_memory=True,
        applies=lambda f: abs(f.u_squared) <= quadratic.MOST_BY_ADDITIONS,
        favoured=lambda f: f.montgomery and f.limbs >= 4,
        rank=1,
    ),
    Variant("ext2_sqr", "complex", quadratic.sqr, on_memory=True),
    Variant("ext2_inv", "norm", quadratic.inv, on_memory=True),
    Variant("ext2_sqrt", "norm", quadratic.sqrt, on_memory=True),
]
