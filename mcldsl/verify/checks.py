"""Every check of every library in a folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..dsl.graph import Routine, walk
from ..dsl.library import Library
from ..errors import InputError
from ..toolchain.archive import read_archive
from ..toolchain.build import PathLike
from ..toolchain.interface import Prototype
from ..toolchain.manifest import Manifest, locked_manifests
from ..toolchain.script import libraries_in
from .audit import EntryReport, UnsupportedObjectError
from .gate import audit_library
from .kinds import has_contract, must_be_proved
from .proof import Prover
from .rebuild import Rebuilt, modulus_in, rebuild
from .report import CHECKS, LibraryReport, Outcome, Report, Row, Status
from .run import run_archive

_SKIPPED = Outcome(Status.NOT_RUN, "it was not asked for")


def check_folder(
    folder: PathLike,
    name: str | None,
    scripts: Iterable[PathLike],
    llc: PathLike | None,
    checks: Iterable[str],
) -> Report:
    wanted = checks.replace(",", " ").split() if isinstance(checks, str) else list(checks)
    if unknown := [check for check in wanted if check not in CHECKS]:
        raise InputError(f"unknown check {unknown[0]!r:.40}: use {', '.join(CHECKS)}")
    if not wanted:
        raise InputError(f"the list of checks is empty: use {', '.join(CHECKS)}")
    directory = Path(folder)
    with locked_manifests(directory, name) as manifests:
        found = [(manifest, _files(directory, manifest)) for manifest in manifests]
    scripted: list[Library] = []
    for path in scripts:
        libraries = libraries_in(path)
        if not {library.name for library in libraries} & {manifest.name for manifest, _ in found}:
            raise InputError(f"{os.fspath(path)!r} defines no library that is in {str(directory)!r}")
        scripted += libraries
    return Report(tuple(_library(manifest, files, scripted, llc, wanted) for manifest, files in found))


def _files(folder: Path, manifest: Manifest) -> dict[str, bytes] | str:
    """The library's files, or what is wrong with them."""
    needed = [manifest.archive, f"{manifest.name}.h", f"{manifest.name}.ll"]
    try:
        manifest.check_unedited(folder)
        return {file: manifest.read(folder, file) for file in [*needed, *manifest.files]}
    except InputError as failure:
        return str(failure)


def _library(
    manifest: Manifest,
    files: Mapping[str, bytes] | str,
    scripted: Sequence[Library],
    llc: PathLike | None,
    wanted: Collection[str],
) -> LibraryReport:
    modulus = modulus_in(manifest.facts)
    head = (manifest.name, manifest.triple, str(manifest.files.get(manifest.archive)), modulus)
    if isinstance(files, str):
        graph = Outcome(Status.NOT_RUN, "the files are not those of the manifest")
        return LibraryReport(*head, {"files": Outcome(Status.FAILED, files), "graph": graph}, ())
    rebuilt = rebuild(manifest, files, scripted, llc)
    hashes = Outcome(Status.PASSED, f"all {len(files)} have the manifest's SHA-256")
    rows = _Rows(manifest, read_archive(files[manifest.archive]), rebuilt, wanted)
    return LibraryReport(
        *head, {"files": hashes, "graph": rebuilt.outcome}, (*rows.exported(), *rows.private())
    )


class _Rows:
    def __init__(
        self, manifest: Manifest, objects: Sequence[bytes], rebuilt: Rebuilt, wanted: Collection[str]
    ) -> None:
        self.manifest = manifest
        self.objects = objects
        self.wanted = wanted
        self.functions = rebuilt.library.functions if rebuilt.library else {}
        machine = rebuilt.machine
        self.prover = Prover(machine.fixed, machine.optional) if machine else Prover()

    def exported(self) -> Iterator[Row]:
        audits = self._audits()
        can_run = "run" in self.wanted and self.functions
        runs = run_archive(self.manifest, self.objects, self.functions) if can_run else {}
        for function in self.manifest.interface.functions:
            for path in function.paths:
                run = runs.get(path.symbol) or self._lacking("run")
                routine = self.functions.get(function.name)
                proof = self._proof(routine, path.variant, run) if routine else self._lacking("proof")
                if function.head.pointer and not function.parameters:
                    proof = run = Outcome(Status.EXEMPT, "it only returns a pointer to constant data")
                checks = {"proof": proof, "audit": audits[path.symbol], "run": run}
                yield Row(function.name, path.variant, path.needs, checks)

    def private(self) -> Iterator[Row]:
        """The operations that have no symbol, but have a contract that must be proved."""
        reached = dict.fromkeys(self.functions.values())
        pending = list(reached)
        while pending:
            for body in self.prover.bodies(pending.pop()).values():
                callees = dict.fromkeys(node.attr for node in walk(body.body) if node.op == "call")
                pending += [callee for callee in callees if callee not in reached]
                reached |= callees
        for routine in sorted(reached, key=lambda routine: routine.name):
            if self.functions.get(routine.name) is not routine and must_be_proved(routine):
                for label in self.prover.bodies(routine):
                    yield Row(routine.name, label, (), {"proof": self._proof(routine, label, _SKIPPED)})

    def _lacking(self, check: str) -> Outcome:
        return Outcome(Status.NOT_RUN, "it needs the graph") if check in self.wanted else _SKIPPED

    def _proof(self, routine: Routine, label: str, run: Outcome) -> Outcome:
        if "proof" not in self.wanted:
            return _SKIPPED
        if not has_contract(routine):
            return Outcome(Status.NOT_RUN, "it has no contract")
        proof = self.prover.prove(routine, self.prover.bodies(routine)[label])
        if proof.proved:
            return Outcome(Status.PROVED, proof.detail)
        if must_be_proved(routine):
            return Outcome(Status.FAILED, proof.detail)
        return Outcome(Status.TESTED if run.status is Status.PASSED else Status.NOT_RUN, proof.detail)

    def _audits(self) -> dict[str, Outcome]:
        functions, outcome = self.manifest.interface.functions, _SKIPPED
        if "audit" in self.wanted:
            try:
                entries = zip(
                    functions, audit_library(self.manifest.interface, self.objects).entries, strict=True
                )
                return {p.symbol: _audited(f, p.symbol, entry) for f, entry in entries for p in f.paths}
            except InputError as failure:
                is_covered = not isinstance(failure, UnsupportedObjectError)
                outcome = Outcome(Status.FAILED if is_covered else Status.NOT_RUN, str(failure))
        return {path.symbol: outcome for function in functions for path in function.paths}


def _audited(function: Prototype, symbol: str, entry: EntryReport) -> Outcome:
    """A finding counts against every path but those that it cannot be on."""
    others = {path.symbol for path in function.paths} - {symbol}
    findings = [finding for finding in entry.findings if finding.function not in others]
    if findings:
        return Outcome(
            Status.FAILED, str(findings[0]) + f", and {len(findings) - 1} more" * (len(findings) > 1)
        )
    if function.vartime:
        return Outcome(Status.EXEMPT, "its name ends in _vartime")
    public = [parameter.name for parameter in function.parameters if parameter.public]
    return Outcome(Status.PASSED, f"public: {', '.join(public)}" if public else "")
