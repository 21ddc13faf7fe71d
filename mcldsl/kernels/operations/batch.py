"""Operations on arrays: of elements, and as narrow_* of plain integers where p < 2^32."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from mcldsl.dsl import Value

from ..contract import LENGTH, Operation, Param, Variant, Y, Z, output
from ..lanes.arrays import ELEMENTS, NARROW, NARROW_BITS, Elements, Exponents
from ..lanes.serial import Serial
from ..layout import Layout

if TYPE_CHECKING:
    from ..field import FieldCode

_IN_PLACE = "z may be the same array as an input, and must not overlap one otherwise."
_TOTALS = ("sum", "dot")


def _name(method: str, items: Elements) -> str:
    return f"{'narrow_' * items.narrow}{method}{'' if method in _TOTALS else '_batch'}"


def _inverse(f: Layout, x: int) -> int:
    return pow(x, -1, f.p) if math.gcd(x, f.p) == 1 else 0


def _operations(items: Elements) -> Iterator[Operation]:
    def unavailable(f: Layout) -> str | None:
        return "narrow arrays need p < 2^32" if items.narrow and f.modulus.bits > NARROW_BITS else None

    def operation(
        method: str,
        params: tuple[Param, ...],
        equation: str,
        model: Callable[..., Any],
        aliasing: str = _IN_PLACE,
    ) -> Operation:
        from ..catalogue import operations

        def lacking(f: Layout) -> str | None:
            needed = {"inv": {"inv", "is_zero", "select"}, "pow": {"pow"}}.get(method, set())
            return unavailable(f) if needed <= operations().keys() else "there is no scalar form"

        params += (Param("n", LENGTH),)
        return Operation(
            _name(method, items), params, equation, model, unavailable=lacking, aliasing=aliasing
        )

    def each(function: Callable[..., int]) -> Callable[..., list[int]]:
        return lambda f, *args: [function(f, *row) for row in zip(*args[:-1], strict=True)]

    z, x, y = output("z", items), Param("x", items), Param("y", items)
    yield operation("add", (z, x, y), "z[i] = x[i] + y[i] mod p", each(lambda f, x, y: x + y))
    yield operation("sub", (z, x, y), "z[i] = x[i] - y[i] mod p", each(lambda f, x, y: x - y))
    yield operation("mul", (z, x, y), "z[i] = x[i] * y[i] mod p", each(lambda f, x, y: x * y))
    yield operation("neg", (z, x), "z[i] = -x[i] mod p", each(lambda f, x: -x))
    yield operation("sqr", (z, x), "z[i] = x[i] * x[i] mod p", each(lambda f, x: x * x))
    yield operation("inv", (z, x), "z[i] = 1 / x[i] mod p, or 0 where there is no inverse", each(_inverse))
    single = "z may be the same array as x, and must not overlap it otherwise. y may be anywhere."
    yield operation(
        "scale", (z, x, Y), "z[i] = x[i] * y mod p", lambda f, x, y, n: [v * y for v in x], single
    )
    yield operation(
        "offset", (z, x, Y), "z[i] = x[i] + y mod p", lambda f, x, y, n: [v + y for v in x], single
    )
    anywhere = "z may be anywhere."
    yield operation("sum", (Z, x), "z = the sum of x[i] mod p", lambda f, x, n: sum(x), anywhere)
    yield operation(
        "dot",
        (Z, x, y),
        "z = the sum of x[i] * y[i] mod p",
        lambda f, x, y, n: sum(a * b for a, b in zip(x, y, strict=True)),
        anywhere,
    )
    yield operation(
        "pow",
        (z, x, Param("e", Exponents()), Param("e_bytes", LENGTH)),
        "z[i] = x[i] ^ e mod p, where 0 ^ 0 = 1",
        lambda f, x, e, e_bytes, n: [pow(v, e, f.p) for v in x],
    )


def _serial(method: str, items: Elements) -> Callable[..., None]:
    def kernel(code: FieldCode, *args: Value) -> None:
        getattr(Serial(code, items), method)(*args)

    return kernel


def _is_prime(f: Layout) -> bool:
    return f.modulus.is_prime


def _variants(items: Elements) -> Iterator[Variant]:
    for method in ("add", "sub", "mul", "neg", "sqr", "scale", "offset", "sum", "dot", "pow"):
        yield Variant(_name(method, items), "scalar", _serial(method, items), on_memory=True)
    # Under a composite, one element without an inverse would spoil a shared inversion.
    inv = _name("inv", items)
    yield Variant(inv, "scalar", _serial("inv", items), on_memory=True, applies=_is_prime, rank=1)
    yield Variant(inv, "scalar_each", _serial("inv_each", items), on_memory=True)


OPERATIONS = [*_operations(ELEMENTS), *_operations(NARROW)]
VARIANTS = [*_variants(ELEMENTS), *_variants(NARROW)]
