"""Fixtures for the tests that run R."""

import os

import pytest

import r_bridge
from r_bridge.session import r_functions


@pytest.fixture(scope="session")
def r():
    """Evaluate R code in a scratch environment that sees fda, with keywords as its variables."""
    try:
        functions = r_functions()
    except r_bridge.MissingRError as error:
        if os.environ.get("CI"):
            pytest.fail(f"CI must run the tests that need R. {error}")
        pytest.skip(str(error))
    from rpy2 import robjects

    from r_bridge.session import to_sexp

    base = robjects.baseenv

    def evaluate(code, **variables):
        scope = base["new.env"](parent=base["asNamespace"]("fda"))
        scope["exact"] = functions["fda_functions"](True)
        for name, value in variables.items():
            scope[name] = to_sexp(value)
        return base["eval"](base["parse"](text=code), scope)

    return evaluate
