"""What the curve asks of a field. mcldsl's `Redundant` serves, and so does `saturated.Saturated`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from mcldsl.dsl import IntPtr, Value, call, loadN, loadVec
from mcldsl.kernels import FieldCode

Element = Any  # a field's own type, with `limbs` and the operators + - *


class Field(Protocol):
    """A room holds elements of `size` 64-bit limbs in each lane.

    What `get` gives may be used only until that room is next written.
    """

    size: int

    def constant(self, value: int) -> Element: ...
    def from_words(self, words: Sequence[Value]) -> Element: ...
    def to_words(self, x: Element) -> list[Value]: ...
    def select(self, c: Value, x: Element, y: Element) -> Element: ...
    def is_zero(self, x: Element) -> Value: ...
    def room(self, count: int = 1) -> Value: ...
    def slot(self, room: Value, i: Value | int) -> Value: ...
    def put(self, x: Element, room: Value) -> None: ...
    def get(self, room: Value) -> Element: ...


class Path(NamedTuple):
    """A field for the CPUs that have `needs`, with one element in each of `lanes` lanes."""

    name: str
    needs: tuple[str, ...]
    field: Field
    lanes: int = 1


class OnPath:
    """Code that is traced once for each path."""

    def __init__(self, code: FieldCode, path: Path) -> None:
        self.code, self.path, self.field, self.lanes = code, path, path.field, path.lanes

    def call(self, body: Callable[..., object], *pointers: Value) -> None:
        """Run a method as a private function. Vector code keeps to the features that its path needs."""
        name = f"{self.path.name}_{body.__name__.lstrip('_')}"
        if self.lanes > 1:
            self.code.call_shared((name,), body, *pointers)
        else:
            call(self.code.routine(name, [IntPtr(pointer.bit) for pointer in pointers], body), *pointers)

    def row(self, rows: Value, i: Value | int = 0) -> Value:
        """Row i of an array that has one word for each lane in a row."""
        return loadN(rows, 1, i) if self.lanes == 1 else loadVec(rows, self.lanes, i * self.lanes)

    def get(self, room: Value, count: int) -> list[Element]:
        return [self.field.get(self.field.slot(room, i)) for i in range(count)]

    def put(self, elements: Sequence[Element], room: Value) -> None:
        for i, element in enumerate(elements):
            self.field.put(element, self.field.slot(room, i))
