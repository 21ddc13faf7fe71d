"""`Field` and `Ring`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, SupportsIndex, cast, overload

from ..errors import InputError
from ..modulus import Modulus, ModulusLike, parse_modulus
from . import backends, pickling
from .code import Choices, Code
from .domain import Domain
from .element import Element
from .native import call, new, stored
from .operands import ByteOrder, check_byteorder, integer

if TYPE_CHECKING:
    import numpy.typing as npt
    from typing_extensions import Buffer, Self

    from .array import Array
    from .extension import Extension
    from .formula import FieldLibrary, Kernel, Table

# Native code is never unloaded, so each field is made once and kept.
_made: dict[object, Any] = {}
_OTHER_WAYS = (
    ((str,), "int(text, 0) first"),
    ((bytes, bytearray, memoryview), "from_bytes"),
    ((list, tuple, range), "array"),
)


class Ring(Domain[Element]):
    """The integers mod any odd modulus. Calling it makes an element.

    `form` is how elements are held in memory, and changes no result. `tuning` is a file from `mcldsl tune`.
    """

    _allows_composite = True

    def __new__(
        cls, modulus: ModulusLike, *, form: str = "auto", tuning: str | os.PathLike[str] | None = None
    ) -> Self:
        checked = parse_modulus(modulus, allow_composite=cls._allows_composite)
        montgomery, backend = _is_montgomery(checked, form), backends.current()
        tuned = {} if tuning is None else _read_tuning(tuning, checked, montgomery)
        key = (cls, checked.value, montgomery, backend, repr(tuned))
        if key not in _made:
            made = object.__new__(cls)
            made._create(Code(checked, montgomery, backend, tuned))
            _made.setdefault(key, made)
        ring: Self = _made[key]
        return ring

    def _create(self, code: Code) -> None:
        self._set_up(code, Element, code.modulus.limbs)
        self._p = code.modulus.value
        # A Montgomery product by the first takes a plain integer into the form, and by the second out of it.
        self._entering = self._limbs(pow(4, 8 * self._size, self._p)) if code.montgomery else None
        self._leaving = self._limbs(1) if code.montgomery else None
        self._product = 0
        if not code.montgomery:
            self._kind.accept_ints(self._p, 0, None)

    def _limbs(self, value: int) -> bytes:
        return value.to_bytes(self._size, "little")

    def _prepare(self) -> int:
        """The address of the product that converts, which the slots may now use too."""
        self._product = self._code["mul"]
        self._kind.accept_ints(self._p, self._product, self._entering)
        return self._product

    def _from_int(self, value: int) -> Element:
        element: Element = new(self._kind.address, (value % self._p).to_bytes(self._size, "little"))
        if self._entering:
            call(self._product or self._prepare(), element, element, self._entering)
        return element

    def _to_int(self, element: Element) -> int:
        if self._leaving:
            element = new(self._kind.address, element)
            call(self._product or self._prepare(), element, element, self._leaving)
        return int.from_bytes(stored(element), "little")

    def _operand(self, value: object) -> Element | None:
        """An integer or an element as one of this field's own. None for a type that is neither."""
        if type(value) is Element:
            if value.field is self:
                return value
            self._check_same(value.field)
            if value.field.form == self.form:
                return self._from_stored(value)
            return self.from_bytes(value.to_bytes())
        number = integer(value)
        return None if number is None else self._from_int(number)

    def _check_same(self, other: Ring) -> None:
        if other._p != self._p:
            raise TypeError(f"cannot mix elements of different fields: {self!r:.80} and {other!r:.80}")

    def _spread(self, values: Any) -> Array:
        return self.array(values)

    def _shortened(self, exponent: int) -> int:
        """One that gives the same powers, also of 0, and that is no longer than a prime modulus."""
        if exponent >> self.bits and self._code.modulus.is_prime:
            return (exponent - 1) % (self._p - 1) + 1
        return exponent

    def __call__(self, value: SupportsIndex | Element) -> Element:
        """The element for any integer, reduced."""
        element = self._from_int(value) if type(value) is int else self._operand(value)
        if element is None:
            if hasattr(value, "_in_field_of"):  # a traced value, inside a kernel
                return cast(Element, value._in_field_of(self))
            hint = "".join(f": use {way}" for kinds, way in _OTHER_WAYS if isinstance(value, kinds))
            raise TypeError(f"an element is made from an integer, not from {type(value).__name__}{hint}")
        return element

    @property
    def modulus(self) -> int:
        return self._p

    @property
    def bits(self) -> int:
        return self._code.modulus.bits

    @property
    def nbytes(self) -> int:
        """The length of an element's `to_bytes()`."""
        return self._code.modulus.bytes

    @property
    def form(self) -> str:
        return "montgomery" if self._code.montgomery else "plain"

    @property
    def backend(self) -> str:
        """The path that the arithmetic of elements takes."""
        return self._code.backend.scalar

    @property
    def batch_backend(self) -> str:
        """The vector path that a product of arrays takes, or `backend` if it takes none."""
        from .storage import operation

        return self._code.vector_path(operation(self, "mul_batch"))

    @property
    def one(self) -> Element:
        return self._from_int(1)

    def from_bytes(self, data: Buffer, byteorder: ByteOrder = "big") -> Element:
        """Read exactly `nbytes` bytes. Raises ValueError unless their value is below the modulus."""
        name = "from_bytes" if check_byteorder(byteorder) else "from_bytes_le"
        copy = memoryview(data).tobytes()
        if len(copy) != self.nbytes:
            raise ValueError(f"an element of {self!r:.80} takes {self.nbytes} bytes, not {len(copy)}")
        element = self._blank()
        if not call(self._code[name], element, copy):
            raise ValueError(f"the bytes are not canonical: they are not below the modulus of {self!r:.80}")
        return element

    @overload
    def random(self) -> Element: ...
    @overload
    def random(self, n: SupportsIndex) -> Array: ...
    def random(self, n: SupportsIndex | None = None) -> Element | Array:
        """A uniform element, or an array of `n`, from the operating system's secure source."""
        if n is None:
            import secrets

            return self._from_stored(self._limbs(secrets.randbelow(self._p)))  # uniform in either form
        from . import array, exchange

        return array.wrap(self, exchange.random(self, n))

    def array(self, values: Iterable[SupportsIndex | Element] | npt.NDArray[Any]) -> Array:
        """A new array of integers or elements, reduced. Also takes what `Array.to_numpy` gives."""
        from . import array

        return array.make(self, values)

    def zeros(self, n: SupportsIndex) -> Array:
        from . import array, storage

        return array.wrap(self, storage.zeros(self, n))

    def array_from_bytes(self, data: Buffer, byteorder: ByteOrder = "big") -> Array:
        """Read one element after another, each as `from_bytes` does."""
        from . import array, exchange

        return array.wrap(self, exchange.from_bytes(self, data, check_byteorder(byteorder)))

    @overload
    def kernel(self, function: Callable[..., Any], /, **options: Any) -> Kernel: ...
    @overload
    def kernel(self, /, **options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
    def kernel(self, function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """A decorator that traces a formula into one native function, for elements and arrays alike."""
        from . import formula

        return formula.kernel(self, function, **options)

    def table(self, values: Iterable[Any]) -> Table:
        """Constants that a kernel can index with a loop's counter."""
        from . import formula

        return formula.table(self, values)

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        """A choice without a branch."""
        from . import formula

        return formula.select(self, condition, if_true, if_false)

    def library(self, name: str = "fp", kernels: Iterable[Kernel] = (), **options: Any) -> FieldLibrary:
        """The field's C library, with these kernels in it. It takes the options of `mcldsl gen`."""
        from . import formula

        return formula.library(self, name, kernels, **options)

    def __contains__(self, value: object) -> bool:
        return type(value) is Element and value.field == self

    def __eq__(self, other: object) -> bool:
        return self._p == other._p if isinstance(other, Ring) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._p)

    def __repr__(self) -> str:
        modulus = self._code.modulus
        if text := modulus.name or (modulus.pseudo_mersenne and "2^{}-{}".format(*modulus.pseudo_mersenne)):
            return f"{type(self).__name__}({text!r})"
        return f"{type(self).__name__}({self._p:{'#x' if modulus.limbs > 1 else 'd'}})"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.ring, (pickling.VERSION, self._p, isinstance(self, Field))


class Field(Ring):
    """The integers mod a prime, which is an integer, a name such as "bls12-381-p", or an expression.

    `form` is how elements are held in memory, and changes no result. `tuning` is a file from `mcldsl tune`.
    """

    _allows_composite = False

    def extension(self, degree: int = 2, nonresidue: SupportsIndex | Element | None = None) -> Extension:
        """F[u]/(u^2 - nonresidue). The default nonresidue is that of the C library."""
        from . import extension

        return extension.of(self, degree, nonresidue)

    def root_of_unity(self, n: SupportsIndex) -> Element:
        """The standard element of order exactly `n`, which must divide p - 1."""
        from . import transform

        return self._from_int(transform.standard_root(self, n))


def _is_montgomery(modulus: Modulus, form: str) -> bool:
    if form not in ("auto", "montgomery", "plain"):
        raise InputError(f"unknown form {form!r:.40}: use one of auto, montgomery, plain")
    return modulus.pseudo_mersenne is None if form == "auto" else form == "montgomery"


def _read_tuning(path: str | os.PathLike[str], modulus: Modulus, montgomery: bool) -> Choices:
    from ..kernels.layout import Layout
    from ..kernels.tuning import read_choices

    return read_choices(path, Layout(modulus, montgomery))
