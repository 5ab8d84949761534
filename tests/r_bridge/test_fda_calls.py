import numpy as np
import pytest

import pyfnpca as fn
from r_bridge import check_parity, load_dataset, pca_fd, smooth_basis

pytestmark = [
    pytest.mark.usefixtures("r"),
    pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning"),
]

STATE = """list(search(), ls(globalenv(), all.names = TRUE), options(), sink.number(),
                fda::inprod, environment(fda::pca.fd))"""


@pytest.fixture(scope="module")
def weather(r):
    return smooth_basis(load_dataset("CanadianWeather"), fn.FourierBasis((0, 365), 65)).curves


def random_curves(basis):
    return fn.Curves(basis, np.random.default_rng(0).normal(size=(20, basis.n_basis)))


def test_pca_fd_holds_fdas_own_inexact_scores(weather):
    first = [pca_fd(weather, k, harmonic_lam=1e5).scores_[0, 0] for k in (2, 4)]
    assert first == pytest.approx([76.856, 77.631], abs=1e-3)
    assert pca_fd(weather).ids_[0] == "St. Johns"


def test_table_and_verdict(weather):
    model = fn.FPCA(4, harmonic_lam=1e5, rotation="varimax")
    table = check_parity(weather, model).set_index("quantity")
    assert list(table.index) == ["values", "varprop", "harmonics", "scores", "mean"]
    assert table.attrs["agrees"]
    assert "agree" in table.attrs["verdict"]
    assert table["exact"].max() < 1e-10
    assert 1e-2 < table["stock"]["scores"] < 1e-1
    assert model.rotation == "varimax"
    assert not hasattr(model, "scores_")


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0.9},
        {"n_components": 1, "center": False},
        {"variable_weights": "variance"},
        {"harmonic_lam": "cv"},
    ],
    ids=str,
)
def test_settings_reach_both_sides(settings):
    curves = fn.smooth(load_dataset("gait"), fn.FourierBasis((0, 1), 11)).curves
    assert check_parity(curves, fn.FPCA(**settings))["exact"].max() < 1e-10


def test_a_wrong_result_is_caught(weather):
    class Flipped(fn.FPCA):
        def fit(self, X, y=None):
            super().fit(X).scores_[:] *= -1
            return self

    table = check_parity(weather, Flipped())
    assert table["quantity"][~table["agrees"]].tolist() == ["scores"]
    assert "differ" in table.attrs["verdict"]
    assert "contradicts" not in table.attrs["verdict"]


def test_a_fault_of_fda_is_named():
    table = check_parity(random_curves(fn.FourierBasis((0, 2), 5, period=1)))
    assert not table.attrs["agrees"]
    assert "contradicts" in table.attrs["verdict"]


def test_ties_to_rounding_are_no_disagreement():
    basis = fn.FourierBasis((0, 1), 5)
    # The first harmonic's coefficients sum to zero, and the next two eigenvalues are equal.
    directions = np.array([[3, -3, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, -1, 0]]) / 7
    table = check_parity(fn.Curves(basis, np.vstack([directions, -directions])), fn.FPCA(3))
    assert table.attrs["agrees"]
    assert "left out: 2, 3" in table.attrs["verdict"]


def test_r_is_left_as_it_was_even_after_an_error(r, weather):
    before = r(STATE)
    check_parity(weather)
    with pytest.raises(ValueError, match=r"pca\.fd fails"):
        check_parity(random_curves(fn.BSplineBasis((0, 1), breaks=[0, 0.3, 0.3, 0.6, 0.6, 1])))
    assert r("identical(before, after)", before=before, after=r(STATE))[0]


def test_input_that_fda_would_mishandle_is_refused():
    values = np.ones((3, 9))
    with pytest.raises(TypeError, match="smooth"):
        check_parity(values)
    values[0, 0] = np.nan
    with pytest.raises(ValueError, match="gaps"):
        smooth_basis(values, fn.BSplineBasis((0, 1), 5))
