import pytest

from pyfnpca.linear import quiet


@pytest.fixture(autouse=True)
def no_warnings_of_ties(request):
    if "warns" in request.node.name:
        yield
    else:
        with quiet():
            yield
