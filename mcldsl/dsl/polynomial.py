"""Polynomials with rational coefficients in numbered variables."""

from __future__ import annotations

from fractions import Fraction

Number = int | Fraction
Monomial = tuple[int, ...]


class Polynomial:
    """`terms` maps each sorted tuple of variables to its coefficient, which is never zero."""

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, Number]) -> None:
        self.terms = {monomial: c for monomial, c in terms.items() if c}

    @staticmethod
    def of(value: Polynomial | Number) -> Polynomial:
        return value if isinstance(value, Polynomial) else Polynomial({(): value})

    @staticmethod
    def variable(number: int) -> Polynomial:
        return Polynomial({(number,): 1})

    def variables(self) -> set[int]:
        return {number for monomial in self.terms for number in monomial}

    def __add__(self, other: Polynomial | Number) -> Polynomial:
        terms = dict(self.terms)
        for monomial, c in Polynomial.of(other).terms.items():
            terms[monomial] = terms.get(monomial, 0) + c
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __sub__(self, other: Polynomial | Number) -> Polynomial:
        return self + -Polynomial.of(other)

    def __mul__(self, other: Polynomial | Number) -> Polynomial:
        terms: dict[Monomial, Number] = {}
        for right, b in Polynomial.of(other).terms.items():
            for left, a in self.terms.items():
                monomial = tuple(sorted(left + right)) if right else left
                terms[monomial] = terms.get(monomial, 0) + a * b
        return Polynomial(terms)
