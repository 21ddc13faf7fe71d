"""How a routine's arguments and result appear in IR."""

from __future__ import annotations

from collections.abc import Sequence

from ..dsl.graph import Routine, Type
from .ir import type_of
from .machine import Machine


class Signature:
    """An exported routine has C's types. A private one passes each integer as machine words."""

    def __init__(self, routine: Routine, machine: Machine) -> None:
        self.for_c = not routine.private

        def parts(type: Type) -> list[str]:
            return [type_of(type)] if self.for_c else self.parts(type, machine.word)

        grouped = [parts(param.type) for param in routine.params]
        self.types = [type for group in grouped for type in group]
        self.names = [
            [f"%{name}.arg{i or ''}" for i in range(len(group))]
            for name, group in zip(routine.param_names, grouped, strict=True)
        ]
        self.results = parts(routine.result_type) if routine.result is not None else []
        self.result = (
            f"{{{', '.join(self.results)}}}" if len(self.results) > 1 else [*self.results, "void"][0]
        )
        # RISC-V keeps even an unsigned 32-bit result sign-extended.
        extensions = {
            "i8": "zeroext ",
            "i16": "zeroext ",
            "i32": "signext " * (machine.architecture == "riscv64"),
        }
        self._extension = extensions.get(self.result, "")

    @staticmethod
    def parts(type: Type, word: int) -> list[str]:
        return [type_of(type)] if type.pointer or type.lanes > 1 else [f"i{word}"] * -(-type.bits // word)

    @property
    def parameters(self) -> list[str]:
        return [name for group in self.names for name in group]

    def call(self, symbol: str, values: Sequence[str]) -> str:
        """What follows `call`, or `define`, for these arguments."""
        arguments = ", ".join(f"{type} {value}" for type, value in zip(self.types, values, strict=True))
        return f"{self._extension}{self.result} @{symbol}({arguments})"
