"""Montgomery multiplication for BLS12-381, in the DSL's bare words.

    mcldsl build examples/mont_by_hand.py -o out

It gets what the built-in kernels get: mulx, adcx and adox where the CPU has them, and no branch anywhere.
"""

from mcldsl.dsl import (
    Function,
    Imm,
    Int,
    IntPtr,
    Library,
    Void,
    add,
    call,
    getelementptr,
    load,
    loadN,
    lshr,
    makeVar,
    mul,
    ret,
    select,
    storeN,
    sub,
    trunc,
    zext,
)

P = 0x1A0111EA397FE69A4B1BA7B6434BACD764774B84F38512BF6730D2A0F6B0F6241EABFFFEB153FFFFB9FEFFFFFFFFAAAB
UNIT, N = 64, 6
BITS = UNIT * N
IP = -pow(P, -1, 2**UNIT) % 2**UNIT

with Library("by_hand") as library:
    p = makeVar("p", UNIT, [P >> (UNIT * i) & (2**UNIT - 1) for i in range(N)])

    # A private function has no symbol, so it can return an integer that C has no type for.
    x, limb = IntPtr(UNIT), Int(UNIT)
    with Function("mulUnit", Int(BITS + UNIT), x, limb, private=True) as mulUnit:
        ret(mul(zext(loadN(x, N), BITS + UNIT), zext(limb, BITS + UNIT)))

    z, y = IntPtr(UNIT), IntPtr(UNIT)
    with Function("by_hand_mont", Void, z, x, y, doc="z = x * y / 2^384 mod p, for x, y < p"):
        # Seven limbs hold every sum only because p has a spare top bit. mcldsl.kernels.mont takes any p.
        t = Imm(0, BITS + UNIT)
        for i in range(N):
            t = add(t, call(mulUnit, x, load(getelementptr(y, i))))
            q = mul(trunc(t, UNIT), IP)
            t = add(t, call(mulUnit, p, q))  # now the lowest limb is zero
            t = lshr(t, UNIT)  # t < 2p
        less = sub(t, zext(loadN(p, N), BITS + UNIT))
        borrow = trunc(lshr(less, BITS), 1)
        storeN(trunc(select(borrow, t, less), BITS), z)
        ret(Void)
