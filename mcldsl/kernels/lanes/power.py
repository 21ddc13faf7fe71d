"""Powers on lanes, with secret exponents."""

from __future__ import annotations

from collections.abc import Callable

from mcldsl.dsl import (
    Value,
    alloca,
    getelementptr,
    load,
    loadVec,
    loop,
    select,
    splat,
    store,
    storeN,
    trunc,
    when,
    zext,
)

from .field import LaneField, Lanes

_WINDOW = 4  # bits, and so half a byte
_LIMBS_AT_ONCE = 20  # a look-up gathers no more than fit the registers

Digits = Callable[[Value], Value]  # byte i of each lane's exponent, the highest first


def shared_digits(f: LaneField, e: Value) -> Digits:
    return lambda i: splat(zext(load(getelementptr(e, i)), f.bits), f.lanes)


def own_digits(f: LaneField, e: Value, e_bytes: Value, first: Value) -> Digits:
    """The lanes take the exponents from number `first` on."""
    gathered = alloca(f.bits, f.lanes)

    def digits(i: Value) -> Value:
        def one(k: Value) -> None:
            store(zext(load(getelementptr(e, (first + k) * e_bytes + i)), f.bits), getelementptr(gathered, k))

        loop(f.lanes, one)
        return loadVec(gathered, f.lanes)

    return digits


def power(f: LaneField, x: Lanes, e_bytes: Value, digits: Digits) -> Lanes:
    """Fixed windows. Every look-up reads the whole table."""
    table, result, entry = f.room(1 << _WINDOW), f.room(), f.room()
    f.put(f.constant(1), table)
    f.put(x, entry)
    loop(
        (1 << _WINDOW) - 1, lambda k: f.mul(f.get(f.slot(table, k)), f.get(entry), into=f.slot(table, k + 1))
    )
    f.put(f.get(table), result)

    def window(i: Value) -> None:
        digit = digits(i >> 1) >> (~i & 1) * _WINDOW & (1 << _WINDOW) - 1
        _look_up(f, entry, table, digit)
        with when(i != 0):
            loop(_WINDOW, lambda _: f.sqr(f.get(result), into=result))
        f.mul(f.get(result), f.get(entry), into=result)

    loop(2 * e_bytes, window)
    return f.get(result)


def _look_up(f: LaneField, entry: Value, table: Value, digit: Value) -> None:
    def gather(start: Value | int, count: int) -> None:
        def limbs(k: Value | int) -> list[Value]:
            here = getelementptr(f.slot(table, k), start * f.lanes)
            return [loadVec(here, f.lanes, j * f.lanes) for j in range(count)]

        def step(k: Value, found: list[Value]) -> list[Value]:
            wanted = digit == splat(trunc(k + 1, f.bits), f.lanes)
            return [select(wanted, new, old) for new, old in zip(limbs(k + 1), found, strict=True)]

        for j, limb in enumerate(loop((1 << _WINDOW) - 1, step, limbs(0))):
            storeN(limb, getelementptr(entry, start * f.lanes), j * f.lanes)

    at_once = min(_LIMBS_AT_ONCE, f.path.registers - 4)
    whole, rest = divmod(f.size, at_once)
    if whole:
        loop(whole, lambda i: gather(i * at_once, at_once))
    if rest:
        gather(f.size - rest, rest)
