import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from pyfnpca.values.archive import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["FPCA", "FPCA-sparse", "NonlinearFPCA", "NFunNN"])
def test_a_file_of_each_version_gives_the_results_it_gave(version, name):
    path = Path(__file__).parent / f"version{version}" / f"{name}.npz"
    model = fn.load(path)
    assert type(model).__name__ == name.split("-")[0]
    for case in json.loads(path.with_suffix(".json").read_text()):
        data = fn.Observations(case["values"], case["t"])
        assert_allclose(model.transform(data), case["scores"], atol=1e-6)
        assert_allclose(
            model.inverse_transform(case["scores"], case["t"]), case["curves"], atol=1e-9
        )
