"""Counted loops, labels and branches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, overload

from . import flow, ranges, scope
from .claims import assume, ensure
from .graph import VOID, Loop, Node, Type
from .interval import Range
from .site import check_call, error
from .values import Imm, Operand, Value, emit, integer, like, scalar, whole, zext

Bound = Operand | tuple[int, int] | None


@overload
def loop(count: Operand, step: Callable[[Value], object]) -> None: ...
@overload
def loop(
    count: Operand, step: Callable[[Value, Value], Value], state: Value, *, below: Bound = None
) -> Value: ...
@overload
def loop(
    count: Operand,
    step: Callable[[Value, list[Value]], Sequence[Value]],
    state: Sequence[Value],
    *,
    below: Bound | list[Bound] = None,
) -> list[Value]: ...
def loop(count: Operand, step: Callable[..., Any], state: Any = None, *, below: Any = None) -> Any:
    """Run `state = step(i, state)` for i = 0 to count - 1, and return the last state. `step` is traced once.

    `i` has 64 bits. The state is a value or a sequence of them; without one, `step` takes `i` alone.
    `below` is an invariant, which is proved: a bound, or a pair (at_least, below), or a list with one
    for each value of the state.
    """
    single = isinstance(state, Value)
    if not (state is None or single or isinstance(state, Iterable)):
        raise error(f"a loop's state is a traced value or a sequence of them, not {state!r}: use Imm")
    check_call(step, 1 if state is None else 2, "the loop's step")
    given = [] if state is None else [state] if single else list(state)
    bounds = below if isinstance(below, list) else [below] * len(given)
    if len(bounds) != len(given):
        raise error(f"the loop has {len(given)} values of state but {len(bounds)} bounds")
    passes = scalar(count) if isinstance(count, Value) else Imm(whole(count, "a loop's count", least=0))
    if passes.bit > 64:
        raise error(f"a loop's count has at most 64 bits, not {passes.bit}")
    passes = zext(passes, 64)
    first = _bounded(ensure, [integer(value) for value in given], bounds)

    index = Value("carried", Type(64))
    index.range, index.secret, index.name = Range(0, max(ranges.unsigned(passes).hi - 1, 0)), False, "i"
    carried = [_unknown(Value("carried", value.type)) for value in first]
    body = Loop(index, tuple(carried))
    outer = scope.current()
    with scope.Scope(outer.routine, body.body, (index, *carried), outer).entered() as inner:
        now = _bounded(assume, carried, bounds)
        returned = step(index) if state is None else step(index, now[0] if single else now)
        following = [] if state is None else [returned] if single else returned
        if not isinstance(following, Sequence) or len(following) != len(carried):
            raise error(f"the loop's step must return its {len(carried)} values of state")
        following = [like(model, value) for model, value in zip(carried, following, strict=True)]
        body.yields = tuple(_bounded(ensure, following, bounds))
        for value in body.yields:
            inner.require(value)
        if inner.ended:
            raise error("a loop's step cannot end in br")
    flow.check(body.body, body.yields)

    node = emit("loop", VOID, (passes, *first), body)
    results = [_unknown(emit("result", value.type, (node,), i)) for i, value in enumerate(first)]
    last = _bounded(assume, results, bounds)
    return None if state is None else last[0] if single else last


def _unknown(value: Value) -> Value:
    value.secret = True
    return value


def _bounded(claim: Callable[..., Value], values: Sequence[Value], bounds: Sequence[Bound]) -> list[Value]:
    def one(value: Value, bound: Bound) -> Value:
        if bound is None:
            return value
        if isinstance(bound, tuple) and len(bound) != 2:
            raise error("a bound that is a tuple is (at_least, below): give one for each value in a list")
        return claim(value, bound[1], bound[0]) if isinstance(bound, tuple) else claim(value, bound)

    return [one(value, bound) for value, bound in zip(values, bounds, strict=True)]


class Label:
    """A place that `br` can go to. Values cross labels where they are made on every path, or in an alloca."""


def _label(label: object) -> Label:
    if not isinstance(label, Label):
        raise error(f"expected a Label, not {label!r}")
    return label


def putLabel(label: Label) -> None:
    """Put the label here. Code before it that does not end in `br` or `ret` runs on into it."""
    if not scope.current().ended:
        br(label)
    emit("label", VOID, attr=_label(label))


def br(c: Value | Label, yes: Label | None = None, no: Label | None = None) -> None:
    """`br(label)` jumps. `br(c, yes, no)` branches on one bit, which leaks it unless it is public."""
    condition: tuple[Node, ...] = ()
    if isinstance(c, Label) and yes is None and no is None:
        labels: tuple[Label, ...] = (c,)
    else:
        condition, labels = (scalar(c),), (_label(yes), _label(no))
        if condition[0].bit != 1:
            raise error(f"the condition of br has one bit, not {condition[0].bit}")
    emit("br", VOID, condition, labels)


@contextmanager
def when(c: Value) -> Iterator[None]:
    """Run the block only if `c` is 1. This is a branch, so `c` should be public."""
    inside, after = Label(), Label()
    br(c, inside, after)
    putLabel(inside)
    yield
    putLabel(after)
