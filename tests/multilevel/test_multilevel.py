import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn
from pyfnpca.analysis.refitting import _drawn
from pyfnpca.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 41)
BETWEEN = np.sqrt(2) * np.array([np.sin(2 * np.pi * T), np.cos(2 * np.pi * T)])
WITHIN = np.array([np.sqrt(3) * (2 * T - 1), np.sqrt(5) * (6 * T**2 - 6 * T + 1)])
SHARE = 5 / 6.25


def repeated(n_subjects, seed=0, n_points=None, noise=0.3, first=0, shift=0):
    """Subjects with one to five curves, their true scores, and the curves without noise."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 6, n_subjects)
    subjects, visits = np.repeat(range(n_subjects), sizes), np.concatenate(list(map(range, sizes)))
    shared = rng.normal(0, [2, 1], (n_subjects, 2))[subjects]
    scores = np.hstack([shared, rng.normal(0, [1, 0.5], shared.shape)])
    truth = 3 * T + scores @ np.vstack([BETWEEN, WITHIN]) + shift * np.outer(visits, T**2)
    values = truth + rng.normal(0, noise, truth.shape)
    if n_points:
        values[rng.random(values.shape).argsort(axis=1) >= n_points] = np.nan
    return fn.Observations(values, T, subjects=subjects + first, visits=visits), scores, truth


def agreement(found, truth):
    return np.abs(np.corrcoef(found.T, truth.T).diagonal(truth.shape[1])).min()


@pytest.fixture(scope="module")
def model():
    return fn.MultilevelFPCA().fit(repeated(400)[0])


@pytest.mark.parametrize(("n_subjects", "n_points"), [(1000, None), (200, 8)])
def test_both_levels_are_recovered(n_subjects, n_points):
    data, scores, _ = repeated(n_subjects, n_points=n_points)
    model = fn.MultilevelFPCA().fit(data)
    for level, truth, columns in (model.between_, BETWEEN, [0, 1]), (model.within_, WITHIN, [2, 3]):
        assert np.abs(np.trapezoid(level.harmonics_(T) * truth, T)).min() > 0.99
        assert_allclose(level.eigenvalues_[:2], scores[:, columns].var(axis=0), rtol=0.15)
    assert agreement(model.scores_, scores) > 0.85
    assert_array_equal(model.between_.ids_, range(n_subjects))
    assert_array_equal(model.between_.scores_[data.subjects], model.scores_[:, :2])
    assert_array_equal(model.within_.scores_, model.scores_[:, 2:])
    lower, upper = model.between_share_interval()
    assert lower < SHARE < upper < lower + 1.5 / np.sqrt(n_subjects)
    assert model.noise_variance_ == pytest.approx(0.09, rel=0.15)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), unit=st.sampled_from([1e-6, 1e6]))
def test_row_order_and_units_change_nothing(seed, unit):
    data = repeated(40, seed)[0]
    order = np.random.default_rng(seed).permutation(len(data))
    other = fn.Observations(unit * data.values[order], T, subjects=data.subjects[order])
    basis = fn.BSplineBasis((0, 1), 9)
    first, second = (fn.MultilevelFPCA(basis=basis, lam=0).fit(each) for each in (data, other))
    assert second.between_share_ == pytest.approx(first.between_share_)
    assert_allclose(second.scores_ / unit, first.scores_[order], atol=0.02)


def test_the_shares_interval_holds_its_level():
    models = (fn.MultilevelFPCA().fit(repeated(40, seed)[0]) for seed in range(60))
    lower, upper = np.transpose([model.between_share_interval(0.8) for model in models])
    assert np.mean((lower < SHARE) & (upper > SHARE)) == pytest.approx(0.8, abs=0.1)


def test_subjects_that_do_not_matter_get_no_share():
    data = repeated(200)[0]
    shuffled = np.random.default_rng(0).permutation(data.subjects)
    model = fn.MultilevelFPCA().fit(fn.Observations(data.values, T, subjects=shuffled))
    assert model.between_share_ < 0.05
    assert model.between_share_interval()[0] == 0


def test_training_curves_keep_their_scores_in_any_company(model):
    data = repeated(400)[0]
    assert_allclose(model.transform(data), model.scores_, atol=1e-9)
    assert_allclose(model.transform(data[::7]), model.scores_[::7], atol=1e-9)


def test_new_subjects_are_scored_from_all_their_curves(model):
    new, scores, truth = repeated(200, seed=1, n_points=4, first=1000)
    together, alone = model.transform(new), model.transform(fn.Observations(new.values, T))
    assert agreement(together[:, :2], scores[:, :2]) > agreement(alone[:, :2], scores[:, :2]) + 0.05
    assert fn.rmse(model.reconstruct(new), truth) < 0.5


def test_a_known_subjects_new_curve_is_scored_as_if_it_came_with_the_old_ones():
    data = repeated(100, n_points=None)[0]
    is_old = data.visits < 2
    model = fn.MultilevelFPCA().fit(data[is_old])
    expected = model.transform(data, known_subjects=False)[~is_old]
    assert_allclose(model.transform(data[~is_old]), expected, atol=1e-9)


def test_other_people_under_the_same_labels_are_not_mixed_in(model):
    others = repeated(50, seed=2)[0]
    with pytest.warns(UserWarning, match="scored as new"):
        assert_allclose(model.transform(others), model.transform(others, known_subjects=False))


@pytest.mark.parametrize("n_points", [None, 8])
def test_each_kind_of_visit_can_have_its_mean(n_points, tmp_path):
    data, _, truth = repeated(150, shift=2, n_points=n_points)
    fn.MultilevelFPCA(visit_means=True).fit(data).save(tmp_path / "model.npz")
    model = fn.load(tmp_path / "model.npz")
    means = model.visit_means_(T)
    assert fn.rmse(means[:3] - means[0], 2 * np.outer(range(3), T**2)) < 0.2
    assert model.between_share_ == pytest.approx(SHARE, abs=0.05)
    assert fn.rmse(model.reconstruct(data), truth) < 0.3
    assert np.mean(model.residuals(data)) < 0.33
    with pytest.raises(ValueError, match="'visit' has the level 9"):
        model.transform(fn.Observations(truth[:1], T, visits=[9]))


def test_bands_and_outliers_hold_for_new_subjects():
    model = fn.MultilevelFPCA(visit_means=True).fit(repeated(100, shift=1)[0])
    new = repeated(200, seed=1, first=1000, shift=1)[0]
    bands = model.prediction_bands(new.at_times(T < 0.5))
    inside = (bands.lower < new.values) & (new.values < bands.upper)
    assert inside[:, T > 0.5].mean() == pytest.approx(0.9, abs=0.04)
    assert model.outliers(new).outlier.mean() < 0.04


def test_each_level_has_its_own_covariance(model):
    for level, shapes, variances in (
        (model.between_, BETWEEN, [4, 1]),
        (model.within_, WITHIN, [1, 0.25]),
    ):
        truth = shapes.T * variances @ shapes
        assert np.linalg.norm(level.covariance(T) - truth) < 0.15 * np.linalg.norm(truth)


def test_a_subject_drawn_twice_is_two_subjects():
    data = repeated(60)[0]
    with pytest.warns(fn.UnidentifiedWarning, match="get no band, since fewer than 3 subjects"):
        result = fn.bootstrap(fn.MultilevelFPCA(1, 1).fit(data), data)
    assert np.isnan(result.modes.lower[0, [0, -1]]).any()
    estimate, lower, upper = (np.abs(x[1, 3] - x[1, 2]).mean() for x in result.modes)
    assert (lower + upper) / 2 == pytest.approx(estimate, rel=0.05)
    drawn = _drawn(data, np.full(len(data), 2))
    assert_array_equal(np.unique(drawn.subjects, return_counts=True)[1].max(), 5)


def test_a_table_of_scores_keeps_the_ids():
    data = repeated(20)[0]
    data = data.with_ids([f"c{row}" for row in range(len(data))])
    model = fn.MultilevelFPCA().set_output(transform="pandas").fit(data)
    assert_array_equal(model.transform(data).index, data.ids)


def test_rough_variation_between_subjects_stays_between_them():
    rng, subjects = np.random.default_rng(0), np.repeat(range(150), 3)
    between, within = (rng.normal(size=(n, 60)).cumsum(axis=1) for n in (150, 450))
    data = fn.Observations(between[subjects] + within / 4, np.arange(60), subjects=subjects)
    truth = 1 / (1 + within.var(axis=0).sum() / 16 / between.var(axis=0).sum())
    assert fn.MultilevelFPCA().fit(data).between_share_ == pytest.approx(truth, abs=0.005)


def test_several_variables_and_curves_work_alike(model):
    data = repeated(400)[0]
    values = np.dstack([data.values, 1000 * repeated(400, noise=0.31)[0].values])
    both = fn.Observations(values, T, variables=["hip", "knee"], subjects=data.subjects)
    joint = fn.MultilevelFPCA(variable_weights="variance").fit(both)
    assert joint.between_.harmonics_(T).shape == (2, len(T), 2)
    assert_allclose(joint.between_.variable_shares_, 0.5, atol=0.02)
    for other in joint, fn.MultilevelFPCA().fit(fn.smooth(data).curves):
        assert other.between_share_ == pytest.approx(model.between_share_, abs=0.01)
        assert agreement(other.scores_, model.scores_) > 0.98


def test_many_curves_that_end_early_change_little():
    data = repeated(60)[0]
    is_lost = (np.arange(len(data))[:, None] % 3 == 0) & (T > 0.6)
    cut = fn.Observations(np.where(is_lost, np.nan, data.values), T, subjects=data.subjects)
    whole, partial = (fn.MultilevelFPCA().fit(each) for each in (data, cut))
    assert partial.between_share_ == pytest.approx(whole.between_share_, abs=0.03)
    assert agreement(partial.scores_, whole.scores_) > 0.9


def test_a_curve_with_no_value_takes_no_part():
    data = repeated(30)[0]
    values = np.vstack([np.full(len(T), np.nan), data.values])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        padded = fn.Observations(values, T, subjects=[99, *data.subjects])
        model, plain = fn.MultilevelFPCA().fit(padded), fn.MultilevelFPCA().fit(data)
        assert_allclose(model.transform(padded), model.scores_, atol=1e-9)
    assert np.isnan(model.scores_[0]).all()
    assert_allclose(model.between_.scores_, plain.between_.scores_)


def test_it_is_saved_plotted_and_reported(model, tmp_path):
    data = repeated(400)[0]
    model.save(tmp_path / "model.npz")
    loaded = fn.load(tmp_path / "model.npz")
    assert_array_equal(loaded.transform(data[:9]), model.transform(data[:9]))
    assert loaded.between_share_interval() == model.between_share_interval()
    left, right = fn.plots.harmonics(model, ax=Figure())
    assert (left.get_title()[:16], right.get_title()[:15]) == (
        "Between subjects",
        "Within subjects",
    )
    assert fn.plots.perturbations(model, ax=Figure()).shape == (4,)
    assert fn.plots.eigenvalues(model, ax=Figure()).shape == (2,)
    assert fn.plots.modes(model, ax=Figure())[2].get_title().startswith("Within 1 (")
    summary = fn.write_report(tmp_path / "report.html", model, data, refit=False)
    assert f"{model.between_share_:.0%} lies between the 400 subjects" in summary


def test_what_cannot_be_fitted_is_named(model):
    data = repeated(20)[0]
    with pytest.raises(fn.InputError, match="subjects="):
        fn.MultilevelFPCA().fit(pd.DataFrame(data.values))
    with pytest.raises(fn.InputError, match="visits="):
        fn.MultilevelFPCA(visit_means=True).fit(
            fn.Observations(data.values, T, subjects=data.subjects)
        )
    with pytest.raises(fn.InputError, match="n_within"):
        fn.MultilevelFPCA(2, 0).fit(data)
    with pytest.raises(ValueError, match="One level cannot score"):
        model.between_.transform(data)
    with pytest.warns(fn.UnidentifiedWarning, match="only 2 component.* between"):
        fn.MultilevelFPCA(4, 2).fit(repeated(50, noise=0)[0])


@pytest.mark.parametrize("method", ["linear", "multilevel"])
def test_the_command_reports_levels_and_groups(method, tmp_path, capsys):
    data = repeated(24)[0]
    table = pd.DataFrame(data.values + np.outer(data.subjects % 2, 9 * T), columns=T)
    table = table.assign(id=data.subjects, visit=data.visits, arm=data.subjects % 2)
    table.to_csv(tmp_path / "scans.csv", index=False)
    options = f"--repeat visit --group arm --method {method} --quick -o".split()
    assert not main(["fit", str(tmp_path / "scans.csv"), *options, str(tmp_path / "out")])
    output = capsys.readouterr().out
    assert "lies between the 24 subjects" in output
    assert "mean curves differ" in output


def test_roughness_that_a_subjects_curves_share_is_no_noise():
    rng, t, subjects = np.random.default_rng(0), np.linspace(0, 1, 31), np.repeat(range(200), 2)
    shared, own = rng.normal(size=(200, 31)), rng.normal(size=(400, 31))
    root = np.linalg.cholesky(np.exp(-np.abs(t[:, None] - t) / 0.2))
    values = (np.sqrt(0.95) * shared[subjects] + np.sqrt(0.05) * own) @ root.T
    data = fn.Observations(values + rng.normal(0, 0.2, values.shape), t, subjects=subjects)
    model = fn.MultilevelFPCA(1, 1).fit(data)
    lower, upper = model.between_share_interval()
    assert 0.935 < lower < 0.95 < upper < 0.97
    assert model.noise_variance_[0] == pytest.approx(0.04, rel=0.2)


@pytest.mark.parametrize("missing", [0, 0.1, 0.7])
def test_the_share_is_right_on_an_uneven_grid_with_gaps(missing):
    rng, t, subjects = np.random.default_rng(0), np.linspace(0, 1, 30) ** 2, np.arange(240) // 3
    waves, shared = np.cos(np.outer([0, 3, 6], t)), rng.normal(size=(80, 3))
    values = (2 * shared[subjects] + rng.normal(size=(240, 3))) @ waves
    values += rng.normal(0, 0.7, values.shape)
    values[rng.random(values.shape) < missing] = np.nan
    model = fn.MultilevelFPCA().fit(fn.Observations(values, t, subjects=subjects))
    assert model.between_share_ == pytest.approx(0.8, abs=0.04)
