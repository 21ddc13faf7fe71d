"""What a program means, in Python's integers. This is the model in an exported formula's contract."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import models
from ..layout import Layout
from .program import Program, Step, index_value


def evaluate(program: Program, layout: Layout, inputs: Sequence[int]) -> list[int]:
    """The outputs, below p. The inputs are in one flat row, and the elements among them are below p."""
    values: list[Any] = [*inputs, *[None] * (len(program.steps) - len(inputs))]
    states: dict[int, list[Any]] = {}
    at = len(inputs)
    while at < len(values):
        step = program.steps[at]
        operands = [values[arg] for arg in step.args]
        if step.op == "loop":
            values[at], states[at] = 0, operands
        elif step.op == "carried":
            values[at] = states[step.args[0]][step.attr]
        elif step.op == "end":
            loop = step.args[0]
            values[at] = states[loop] = operands[1:]
            values[loop] += 1
            if values[loop] < program.steps[loop].attr:
                at = loop
        else:
            values[at] = _value(step, layout, operands)
        at += 1
    return [values[output] for output in program.outputs]


def _value(step: Step, layout: Layout, operands: list[Any]) -> Any:
    p = layout.p
    match step.op, *operands:
        case (("constant" | "truth" | "number" | "table"),):
            return step.attr
        case "add", x, y:
            return (x + y) % p
        case "sub", x, y:
            return (x - y) % p
        case "neg", x:
            return -x % p
        case "mul", x, y:
            return x * y % p
        case "pow", x:
            return pow(x, step.attr, p)
        case "inv", x:
            return models.inverse(layout, x)
        case "sqrt", x:
            return models.sqrt(layout, x)[0]
        case "is_square", x:
            return models.is_square(layout, x)
        case "select", condition, x, y:
            return x if condition else y
        case (("equal" | "same"), x, y):
            return int(x == y)
        case "less", x, y:
            return int(x < y)
        case "and", x, y:
            return x & y
        case "or", x, y:
            return x | y
        case "xor", x, y:
            return x ^ y
        case "not", x:
            return 1 - x
        case "integer", x:
            return x
        case "bit", x, index:
            return x >> index & 1
        case "gather", *_:
            return operands
        case "lookup", row, index:
            return row[index]
        case "result", row:
            return row[step.attr]
        case "call", *_:
            return evaluate(step.attr, layout, operands)
        case "sum", *_:
            return step.attr.model(operands) % p
    return index_value(step, *operands)
