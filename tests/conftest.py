import sys

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--core", action="store_true", help="skip the tests that need torch or R")


class SkipHeavyImports:
    @staticmethod
    def find_spec(name, *_):
        if name in ("torch", "rpy2"):
            pytest.skip(f"--core leaves out {name}", allow_module_level=True)


def pytest_configure(config):
    if config.getoption("core"):
        sys.meta_path.insert(0, SkipHeavyImports)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.config.getoption("core") and "r" in getattr(item, "fixturenames", ()):
        pytest.skip("--core leaves out R")
