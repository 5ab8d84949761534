import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn
from r_bridge import from_r, load_dataset, read_rds, save_rds, to_r

pytestmark = [
    pytest.mark.usefixtures("r"),
    pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning"),
]

YEAR = fn.FourierBasis((0, 365), 21)
SMOOTH_IN_R = """
x <- smooth.basis(1:365 - 0.5, fda::CanadianWeather$dailyAv[, , 1],
  create.fourier.basis(c(0, 365), 21), fdnames = list("Day", "Station", "Deg C"))$fd
"""


@pytest.fixture(scope="module")
def weather(r):
    return fn.smooth(load_dataset("CanadianWeather"), YEAR, lam=0).curves


@pytest.mark.parametrize(
    "value",
    [
        fn.BSplineBasis((-1, 0.7), 11, order=5),
        fn.BSplineBasis((0, 1), 4),
        fn.BSplineBasis((0, 1), 3, order=1),
        fn.BSplineBasis((0, 1), breaks=[0, 0.3, 0.3, 0.6, 0.6, 1], drop=[0, 7]),
        fn.FourierBasis((1, 3), 7, period=2.5, drop=[0]),
        fn.MonomialBasis((0, 2), exponents=[0, 2, 3]),
        fn.MonomialBasis((0, 2), 1),
        fn.PowerBasis((1, 2), [-1, 0.5], drop=[1]),
        fn.ExponentialBasis((0, 2), [0, -1.5]),
        fn.PolygonalBasis([0.5, 1, 4]),
        fn.ConstantBasis((2, 3)),
        fn.Operator(0),
        fn.Operator(2),
        fn.Operator([2.0]),
        fn.Operator.harmonic_acceleration(365),
    ],
    ids=repr,
)
def test_bases_and_operators_come_back_equal(value):
    assert from_r(to_r(value)) == value


def test_default_knots_equal_fdas(r):
    ours = to_r(fn.BSplineBasis((0.1, 0.8), 23))
    assert r("ours == create.bspline.basis(c(0.1, 0.8), 23)", ours=ours)[0]


@given(
    n=st.integers(1, 4),
    size=st.sampled_from([1, 3]),
    variables=st.sampled_from([None, ("°C",), ("value",), ("hip", "knee")]),
    ids=st.sampled_from(
        [None, ["Montréal", "007", "NA", '"); stop("'], [100000, 7, 3, 2], ["rep1", "rep2"] * 2]
    ),
)
def test_curves_come_back_unchanged(r, n, size, variables, ids):
    shape = (n, size, 2) if variables and len(variables) == 2 else (n, size)
    coefs = np.random.default_rng(0).normal(size=shape)
    curves = fn.Curves(fn.MonomialBasis((0, 1), size), coefs, ids and ids[:n], variables)
    converted = to_r(curves)
    back = from_r(converted)
    assert_array_equal(back.coefs, coefs)
    assert (back.ids.tolist(), back.variables) == (curves.ids.tolist(), variables)
    values = np.array(r("eval.fd(c(0.2, 0.9), x)", x=converted))
    assert_allclose(values.reshape(2, *shape[::2]), curves([0.2, 0.9]).swapaxes(0, 1))


def test_coefficients_are_copies(r, weather):
    converted = to_r(weather)
    back = from_r(converted)
    np.asarray(converted.rx2("coefs"))[:] = 0
    assert_array_equal(back.coefs, weather.coefs)


def test_an_fd_made_in_r_keeps_its_names(r, weather):
    curves = from_r(r(SMOOTH_IN_R))
    assert (curves.ids[0], curves.variables, curves.basis) == ("St. Johns", ("Deg C",), YEAR)
    assert_allclose(curves.coefs, weather.coefs, atol=1e-9)
    assert from_r(r(SMOOTH_IN_R + "x[2]")).ids.tolist() == ["Halifax"]


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("then", ["p", "varmx.pca.fd(p)"])
def test_a_pca_fd_made_in_r_scores_curves(r, weather, center, then):
    fit = r(
        SMOOTH_IN_R + f"p <- exact$pca.fd(x, 3, fdPar(x$basis, 2, 100), center); {then}",
        center=center,
    )
    model = from_r(fit)
    assert model.center == center
    assert_allclose(model.transform(weather), np.array(fit.rx2("scores")), atol=1e-8)
    # A pca.fd does not say how its curves were smoothed, so raw values score only nearly alike.
    raw = model.transform(load_dataset("CanadianWeather"))
    assert_allclose(raw, model.scores_, atol=1e-3 * model.scores_.std())
    assert from_r(fit, center=not center).center != center


def test_centring_is_inferred_from_stock_scores(r):
    assert from_r(r(SMOOTH_IN_R + "pca.fd(x, 1)")).center
    assert not from_r(r(SMOOTH_IN_R + "pca.fd(x, 1, centerfns = FALSE)")).center


def test_a_model_comes_back_whole(r):
    data = load_dataset("gait")
    model = fn.FPCA(3, variable_weights="variance", rotation="varimax").fit(data[:30])
    back = from_r(to_r(model, data[30:]))
    assert back.ids_.tolist() == data.ids[30:].tolist()
    assert_allclose(back.scores_, model.transform(data[30:]), atol=1e-12)
    assert_allclose(back.reconstruct(data), model.reconstruct(data))


def test_scores_of_several_variables_are_split_as_in_fda(r):
    curves = fn.smooth(load_dataset("gait"), fn.FourierBasis((0, 1), 9), lam=0).curves
    theirs = np.array(r("exact$pca.fd(x, 3)$scores", x=to_r(curves)))
    model = fn.FPCA(3).fit(curves)
    for converted in (to_r(model), to_r(model, curves)):
        assert_allclose(np.array(converted.rx2("scores")), theirs, atol=1e-9)


def test_fda_works_on_our_objects(r, weather):
    model, t = fn.FPCA(3).fit(weather), np.array([10.0, 200.0])
    operator = fn.Operator.harmonic_acceleration(365)
    objects = {"x": to_r(weather), "p": to_r(model), "t": t, "lfd": to_r(operator)}
    r(
        """grDevices::pdf(NULL)
        plot(x); plot(p$harmonics); plot(p$meanfd)
        plotscores(p, loc = 0); plot.pca.fd(p, harm = 2)
        grDevices::dev.off()""",
        **objects,
    )
    assert_allclose(np.array(r("eval.fd(t, deriv.fd(x))", **objects)).T, weather(t, 1), atol=1e-6)
    assert_allclose(np.array(r("eval.fd(t, x, lfd)", **objects)).T, weather(t, operator))
    rotated = from_r(r("varmx.pca.fd(p)", **objects))
    assert_allclose(rotated.transform(weather), rotated.scores_, atol=1e-9)
    assert abs(rotated.scores_ - model.scores_).max() > 1
    fitted = r(
        """betas <- list(const = fdPar(create.constant.basis(c(0, 365))), x = fdPar(x$basis))
        fRegress(y, list(const = rep(1, 35), x = x), betas)$yhatfdobj""",
        y=model.scores_[:, 0],
        **objects,
    )
    assert_allclose(np.ravel(fitted), model.scores_[:, 0], atol=0.1)


def test_nonlinear_results_match_the_decoder(r):
    data = fn.simulate_case(4, 150).observations
    model, t = fn.NonlinearFPCA(2).fit(data), np.linspace(*data.domain, 333)
    assert not model.is_linear_
    tolerance = 1e-4 * data.values.std(axis=0).mean()
    pairs = [
        (model.to_curves(model.scores_), model.inverse_transform(model.scores_, t)),
        (model.center_, model.inverse_transform([0, 0], t)),
        (model.modes(1), model.modes(1)(t)),
    ]
    for curves, values in pairs:
        assert abs(np.array(r("eval.fd(t, x)", t=t, x=to_r(curves))).T - values).max() < tolerance
    weights = model.weight_functions()
    converted = to_r(weights)
    assert list(converted.names) == list(weights)
    for theirs, ours in zip(converted, weights.values(), strict=True):
        assert_array_equal(from_r(theirs).coefs, ours.coefs)
    with pytest.raises(TypeError, match=r"NonlinearFPCA.*to_curves"):
        to_r(model)


def test_rds_opens_in_a_plain_r(r, weather, tmp_path):
    path = tmp_path / "it's a fit.rds"
    model = fn.FPCA(2).fit(weather)
    save_rds(model, path)
    rscript = r('file.path(R.home("bin"), "Rscript")')[0]
    code = "p <- readRDS(commandArgs(TRUE)); cat(class(p), fda::eval.fd(9, p$meanfd))"
    printed = subprocess.check_output([rscript, "-e", code, path], text=True).split()
    assert printed[0] == "pca.fd"
    assert float(printed[1]) == pytest.approx(model.mean_([9]).item(), rel=1e-6)
    assert_array_equal(read_rds(path).scores_, model.scores_)


def test_a_refused_object_leaves_the_file_alone(tmp_path):
    path = tmp_path / "old.rds"
    path.write_text("old")
    with pytest.raises(TypeError, match=r"Observations.*smooth"):
        save_rds(load_dataset("growth"), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("data.frame(a = 1)", "data.frame"),
        ("NULL", "NULL"),
        ("fdPar(create.fourier.basis())", "fdPar"),
        ("Lfd(1, list(fd(1:3 + 0, create.fourier.basis())))", "vary with time"),
        ("x <- fd(1:3 + 0, create.fourier.basis()); x$coefs[2] <- NA; x", "NA coefficients"),
    ],
)
def test_what_cannot_be_converted_is_named(r, code, message):
    with pytest.raises(ValueError, match=message):
        from_r(r(code))


def test_any_converter_and_any_thread(weather):
    from rpy2.robjects import default_converter, numpy2ri

    with (default_converter + numpy2ri.converter).context():
        assert_array_equal(from_r(to_r(weather)).coefs, weather.coefs)
    with ThreadPoolExecutor(1) as pool:
        back = pool.submit(lambda: from_r(to_r(weather))).result()
    assert_array_equal(back.coefs, weather.coefs)
    with pytest.raises(TypeError, match="converter"):
        from_r({"coefs": 1})
