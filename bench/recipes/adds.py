"""Modular addition with a branch and with a select: a script for `mcldsl build`."""

from mcldsl.dsl import Function, IntPtr, Label, Library, Void, br, loadN, putLabel, ret, select, storeN, trunc
from mcldsl.modulus import parse_modulus

# p has a spare top bit, so a sum needs no extra limb and the top bit of sum - p is the borrow.
p = parse_modulus("bls12-381-p")
SIGN = 64 * p.limbs - 1

with Library("adds"):
    z, x, y = (IntPtr(64) for _ in range(3))
    with Function("adds_branch", Void, z, x, y):
        total = loadN(x, p.limbs) + loadN(y, p.limbs)
        less = total - p.value
        keep, reduce = Label(), Label()
        br(trunc(less >> SIGN, 1), keep, reduce)
        putLabel(keep)
        storeN(total, z)
        ret(Void)
        putLabel(reduce)
        storeN(less, z)
        ret(Void)

    z, x, y = (IntPtr(64) for _ in range(3))
    with Function("adds_select", Void, z, x, y):
        total = loadN(x, p.limbs) + loadN(y, p.limbs)
        less = total - p.value
        storeN(select(trunc(less >> SIGN, 1), total, less), z)
        ret(Void)
