"""Proves that a function's graph meets its contract for all inputs. docs/guarantees.md has the method."""

from .prover import Proof, Prover

__all__ = ["Proof", "Prover"]
