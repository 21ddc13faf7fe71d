"""The body that is being traced. It lives in a context variable, so threads trace independently."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .graph import Node, Routine
from .site import error

_current: ContextVar[Scope | None] = ContextVar("mcldsl.scope", default=None)


class Scope:
    """The body of a function or of a loop, with the values that it may use."""

    def __init__(
        self, routine: Routine, body: list[Node], given: tuple[Node, ...], outer: Scope | None
    ) -> None:
        self.routine = routine
        self.body = body
        self.outer = outer
        self._defined = {node.serial for node in given}

    @property
    def ended(self) -> bool:
        """Whether control has left, so that only a label can follow."""
        return bool(self.body) and self.body[-1].op in ("ret", "br")

    def require(self, node: Node) -> None:
        if node.op in ("const", "data"):
            return
        scope: Scope | None = self
        while scope is not None:
            if node.serial in scope._defined:
                return
            scope = scope.outer
        what = "is no argument of" if node.op == "arg" else "was made in another function, or in a loop of"
        raise error(f"{node!r} {what} {self.routine.name}")

    def append(self, node: Node) -> None:
        for arg in node.args:
            self.require(arg)
        if self.ended and node.op != "label":
            raise error("this can never run: it follows ret or br with no putLabel between")
        self._defined.add(node.serial)
        self.body.append(node)

    @contextmanager
    def entered(self) -> Iterator[Scope]:
        token = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(token)


def current() -> Scope:
    scope = _current.get()
    if scope is None:
        raise error("operations on traced values belong inside `with Function(...)`")
    return scope
