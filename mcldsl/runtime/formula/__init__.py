"""Formulas on a field's elements and arrays. `Field.kernel`, `table`, `select` and `library` lead here."""

from ...kernels.formula.words import Table, loop
from .kernel import Kernel, kernel, unpickled
from .library import FieldLibrary, library
from .words import select, table

__all__ = ["FieldLibrary", "Kernel", "Table", "kernel", "library", "loop", "select", "table", "unpickled"]
