"""Products by a small polynomial."""

from mcldsl.dsl import Value, alloca, call, getelementptr, loadN, loadVec, loop, sext, splat, storeN, trunc

from . import HALF_Q, P, Q
from .arithmetic import remainder
from .arrays import each, fill, sweep
from .paths import Path, reads, vectorised, writes


@vectorised(writes(16), reads(16), reads(8))
def multiply(path: Path, h: Value, f: Value, g: Value) -> None:
    lanes = path.lanes(32)
    total, wide, folded = alloca(32, 1536), alloca(32, 768), alloca(32, P)
    fill(total, 1536, lanes, 0)
    fill(wide, 768, lanes, 0)
    each(wide, f, P, lanes, lambda c: sext(c, 32))

    def row(i: Value) -> None:
        c, place = splat(sext(loadN(g, 1, i), 32), lanes), getelementptr(total, i + 1)
        sweep(768, lanes, lambda at, n: storeN(loadVec(place, n, at) + c * loadVec(wide, n, at), place, at))

    loop(P, row)
    sweep(
        P,
        lanes,
        lambda at, n: storeN(
            loadVec(total, n, at + 1) + loadVec(total, n, at + P + 1) + loadVec(total, n, at + P), folded, at
        ),
    )
    storeN(loadN(folded, 1) - loadN(total, 1, P), folded)
    each(h, folded, P, lanes, lambda c: trunc(remainder(c + (Q * 2**15 + HALF_Q), Q, 2**29), 16) - HALF_Q)


@vectorised(writes(8), reads(8), reads(8))
def multiply_mod_3(path: Path, h: Value, f: Value, g: Value) -> None:
    wide = alloca(16, P)
    each(wide, f, P, path.lanes(16), lambda c: sext(c, 16))
    call(multiply, wide, wide, g)
    each(h, wide, P, path.lanes(16), lambda c: trunc(remainder(c + (HALF_Q + 1), 3, Q + 1), 8) - 1)
