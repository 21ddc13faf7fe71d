"""Installing outside the checkout, with each Python in MCLDSL_PYTHONS, and working with no compiler."""

import os
import shutil
import sys

import pytest

from tests.support.commands import run
from tests.support.needs import ROOT

pytestmark = pytest.mark.journey
PYTHONS = os.environ.get("MCLDSL_PYTHONS", "").split() or [sys.executable]

SESSION = """
import pickle, mcldsl
F = mcldsl.Field("2^255-19")
cube = F.kernel(lambda x: x**3)
print(int(F(3) / F(6) * 2), cube(F.array(range(20))).tolist()[-1], int(pickle.loads(pickle.dumps(F(5)))))
print(mcldsl.load("out").FP_BITS, "site-packages" in mcldsl.__file__)
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A wheel, an sdist and a git URL, each of the files that are in the checkout now."""
    clone = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    for command in ("init", "add -A", "-c user.name=test -c user.email=test@example.invalid commit -m all"):
        run("git", *command.split(), cwd=clone)
    run(sys.executable, "-m", "build", cwd=clone)
    (wheel,), (sdist,) = clone.glob("dist/*.whl"), clone.glob("dist/*.tar.gz")
    return [wheel, sdist, f"git+{clone.as_uri()}"]


def environment_for(python, folder):
    run(python, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("python", PYTHONS)
def test_each_kind_of_install(python, sources, tmp_path):
    tools = environment_for(python, tmp_path / "venv")
    for i, source in enumerate(sources):
        run(tools / "pip", "install", source)
        bare = {"PATH": str(tools), "PYTHONPATH": "", "MCLDSL_CACHE_DIR": str(tmp_path / f"cache{i}")}
        assert run(tools / "mcldsl", "--version", **bare).startswith("mcldsl ")
        run(tools / "mcldsl", "gen", "bn254-p", "--ops", "add,mul", "-o", "out", cwd=tmp_path, **bare)
        assert run(tools / "python", "-c", SESSION, cwd=tmp_path, **bare).split() == [
            "1",
            "6859",
            "5",
            "254",
            "True",
        ]
        run(tools / "mcldsl", "verify", "out", cwd=tmp_path, **bare)
        run(tools / "mcldsl", "wheel", "out", "--package", "bn", cwd=tmp_path)
        run(tools / "pip", "uninstall", "-y", "mcldsl")

    tools = environment_for(python, tmp_path / "small")
    run(tools / "pip", "install", *tmp_path.glob("dist/bn-*.whl"))
    assert "llvmlite" not in run(tools / "pip", "list")
    assert run(tools / "python", "-c", "from bn import lib; print(lib.FP_BITS)") == "254\n"
