"""Settings for the whole suite: a private cache, repeatable property tests, and advice on skips."""

import gc
import os
import re
import shutil
import tempfile

from hypothesis import HealthCheck, settings

from tests.support.needs import INSTALL_HINT

settings.register_profile(
    "mcldsl", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("mcldsl")


def pytest_configure(config):
    gc.set_threshold(200_000, 20, 50)  # as the command line does
    if hasattr(config, "workerinput"):  # an xdist worker inherits the controller's environment
        return
    folder = os.environ["MCLDSL_CACHE_DIR"] = tempfile.mkdtemp(prefix="mcldsl-tests-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))


def pytest_terminal_summary(terminalreporter):
    reasons = (str(report.longrepr) for report in terminalreporter.stats.get("skipped", ()))
    found = [match[1] for reason in reasons if (match := re.search(INSTALL_HINT + r"([\w.+-]+)", reason))]
    if found:
        packages = " ".join(sorted(set(found)))
        terminalreporter.write_line(
            f"To enable {len(found)} skipped tests: apt-get install {packages}", yellow=True
        )
