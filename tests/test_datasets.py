import numpy as np
import pandas as pd
import pytest

import pyfnpca as fn
from pyfnpca.cli import main


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", fn.datasets.names())
def test_a_set_fits_cleanly_and_names_its_axes(name):
    data = fn.datasets.load(name)
    first, _ = fn.plots.modes(fn.FPCA(2).fit(data))
    assert first.get_ylabel() == data.variables[0]
    assert first.get_xlabel() == data.labels.time_name != "Time"
    assert f"`{name}`" in fn.datasets.__doc__


def test_the_real_sets_hold_known_facts():
    sea, air = fn.datasets.load("el_nino"), fn.datasets.load("mauna_loa_co2")
    assert sea.ids[sea.values[:, -1].argmax()] == "1997"
    assert air["1960"].values[0].mean() == pytest.approx(316.9, abs=0.2)
    assert len(air.points().t) == 2225


def test_an_unknown_name_lists_the_known_ones(capsys):
    with pytest.raises(ValueError, match="Choose from el_nino"):
        fn.datasets.load("../elnino")
    with pytest.raises(SystemExit):
        main(["fit", "example:elnino"])
    assert "Choose from el_nino" in capsys.readouterr().err


def test_a_long_tables_columns_name_the_axes(tmp_path):
    table = pd.DataFrame({"id": np.arange(30) // 5, "age": np.arange(30) % 5, "cm": np.arange(30)})
    table.to_csv(tmp_path / "long.csv", index=False)
    for data in (
        fn.Observations.from_long(table, t="age", value="cm"),
        fn.read_curves(tmp_path / "long.csv"),
    ):
        ax = fn.plots.curves(data)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "cm")


def test_the_grey_lines_behind_the_modes_are_the_data():
    data = fn.datasets.load("simulated_growth")[:50]
    lines = fn.plots.modes(fn.FPCA(1).fit(data)).collections[0].get_segments()
    drawn = np.array([np.interp(data.t, *line.T) for line in lines])
    assert np.std(drawn - data.values) < 0.27  # the noise is 0.25
