"""Every model has the same names for the same things, and every result explains itself."""

import numpy as np
import pandas as pd
import pytest

import pyfnpca as fn

NOISE = 0.2


@pytest.fixture(scope="module")
def data():
    rng, t, subjects = np.random.default_rng(0), np.linspace(0, 1, 41), np.arange(90) // 3
    x, peaks = rng.normal(size=90), 0.5 + 0.06 * rng.normal(size=(90, 1))
    heights = 4 + 0.7 * rng.normal(size=30)[subjects] + 0.5 * x
    values = heights[:, None] * np.exp(-30 * (t - peaks) ** 2) + rng.normal(0, NOISE, (90, 41))
    covariates = pd.DataFrame({"x": x, "<arm>": np.where(subjects % 2, "<b>a</b>", "b")})
    return fn.Observations(values, t, subjects=subjects, covariates=covariates)


MODELS = {
    "linear": lambda: fn.FPCA(2),
    "nonlinear": lambda: fn.NonlinearFPCA(2),
    "published": lambda: fn.NFunNN(2, epochs=300, learning_rate=0.01),
    "elastic": lambda: fn.ElasticFPCA(1, 1),
    "multilevel": lambda: fn.MultilevelFPCA(1, 2),
    "mixed": lambda: fn.FunctionalMixedModel("x"),
}


@pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")
@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_every_model_has_the_same_names(make, data, tmp_path):
    model = make()
    assert str(model) == repr(model)
    count, shares = model.fit(data).n_components_, model.explained_variance_ratio_
    assert len(model.center_) == 1
    assert len(set(model.score_names_)) == len(shares) == count
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(model.variance_explained_)
    assert list(model.set_aside_.columns) == ["id", "t", "variable", "value"]
    measured = model.adjusted(data) if hasattr(model, "adjusted") else data
    assert model.noise_share_ == pytest.approx(NOISE**2 / measured.values.var(0).mean(), rel=0.2)

    summary = model.summary()
    assert summary.title == f"{type(model).__name__} of 90 curves from 0 to 1"
    assert f"{model.variance_explained_:.1%}" in summary.findings[0]
    assert summary.tables["Components"].percent.to_dict() == dict(
        zip(model.score_names_, 100 * shares, strict=True)
    )
    assert len(str(model).splitlines()) <= 6
    model.save(tmp_path / "model.npz")
    assert str(fn.load(tmp_path / "model.npz").summary()) == str(summary)


def test_results_print_in_a_few_lines(data):
    model, x = fn.FPCA(2).fit(data), data.covariates.x.to_numpy()
    mixed, regression = fn.FunctionalMixedModel("x").fit(data), fn.FunctionalRegression()
    intervals, regression = fn.bootstrap(model, data, 100), regression.fit(data, x)
    expected = [
        (intervals, f"({intervals.explained_variance_ratio.lower[0]:.1%} to "),
        (model.prediction_bands(data[:4]), "90% bands of 4 curves at 41 times"),
        (fn.smooth(data, lam=1e-4), "With lam = 0.0001"),
        (fn.register(data), "Timing is"),
        (fn.compare_groups(data, x > 0), "mean curves differ"),
        (mixed.contrast({"x": 1}, {"x": 0}), "The curves differ (p = 0.001)"),
        (regression, f"cross-validation is {regression.cv_r2_:.3f}"),
    ]
    for result, words in expected:
        assert words in str(result)
        assert len(str(result).splitlines()) <= 4
        assert str(result.summary()).startswith(str(result))


def test_a_summary_keeps_users_text_as_text(data):
    arms = data.covariates["<arm>"].to_numpy()
    values = data.values + (arms == "b")[:, None]
    page = fn.compare_groups(values, arms).summary()._repr_html_()
    assert "<table" in page
    assert "&lt;b&gt;a" in page
    assert "<b>a" not in page


def test_a_gaussian_summary_of_counts_names_their_family():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(size=(40, 1)) * np.linspace(0.5, 1, 30)))
    assert 'the family "poisson" would suit' in str(fn.FPCA(1).fit(counts).summary())
    assert "would suit" not in str(fn.FPCA(1, family="poisson").fit(counts).summary())
