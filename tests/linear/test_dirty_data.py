"""Defaults on measurements as they come: noisy, gappy, spiked, copied and straggling."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn
from pyfnpca.inference.units import clusters

T = np.linspace(0, 1, 51)


def rank_two(n_curves, noise, seed, t=T):
    """Noisy values, and the eigenvalues of the same curves without noise."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_curves, 2)) * [2, 1]
    values = z[:, :1] * np.sin(np.pi * t) + z[:, 1:] * np.sin(2 * np.pi * t)
    eigenvalues = np.linalg.eigvalsh(np.cov(z.T, bias=True))[::-1] / 2
    return values + noise * rng.normal(size=values.shape), eigenvalues


def long(values, t, **options):
    ids = np.repeat(np.arange(len(values)), values.shape[1])
    frame = pd.DataFrame({"id": ids, "t": np.broadcast_to(t, values.shape).ravel()})
    return fn.Observations.from_long(frame.assign(y=values.ravel()), **options)


def test_a_share_of_variance_keeps_no_noise():
    for seed in range(20, 50):
        data = fn.simulate_case(1, 1000, noise=1, random_state=seed).observations
        assert fn.FPCA(0.95).fit(data).n_components_ == 2


@pytest.mark.parametrize(
    "noise", [1, 2, 0.1 + 2.5 * T, np.exp(np.linspace(-1, 1, 200))[:, None]], ids=range(4)
)
def test_eigenvalues_and_shares_are_those_without_noise(noise):
    errors, shares = [], []
    for seed in range(10):
        values, truth = rank_two(200, noise, seed)
        model = fn.FPCA(2).fit(values)
        errors.append(model.explained_variance_ratio_ - truth / truth.sum())
        shares.append(model.noise_share_ * (1 + truth.sum() / np.mean(noise**2)))
    assert np.abs(np.mean(errors, axis=0)).max() < 0.012
    assert np.mean(shares) == pytest.approx(1, abs=0.02)


def test_intervals_cover_the_share_without_noise():
    hits = []
    for seed in range(40):
        values = rank_two(200, 2, seed)[0]
        share = fn.bootstrap(fn.FPCA(2).fit(values), values, 100).explained_variance_ratio
        hits.append(share.lower[0] < 0.8 < share.upper[0])
    assert np.mean(hits) >= 0.9


def test_rough_curves_are_not_noise():
    found = []
    for seed in range(5):
        walks = fn.brownian_bridge(400, n_points=51, random_state=seed).values
        noisy = walks + np.random.default_rng(seed + 1).normal(0, 0.1, walks.shape)
        assert fn.FPCA().fit(walks).noise_share_ < 0.01
        found.append(fn.FPCA().fit(noisy).noise_variance_[0])
    assert np.mean(found) == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("n_gapped", "n_kept"), [(20, 50), (21, 50), (200, 50), (21, 1), (200, 30)]
)
def test_no_step_between_complete_and_sparse_data(n_gapped, n_kept):
    values, rng = rank_two(200, 0.5, 0)[0], np.random.default_rng(0)
    complete = fn.FPCA(2).fit(np.vstack([values, values[:n_gapped]] if n_kept == 1 else [values]))
    gapped = values[:n_gapped].copy()
    gapped[rng.permuted(np.tile(np.arange(51) >= n_kept, (n_gapped, 1)), axis=1)] = np.nan
    model = fn.FPCA(2).fit(np.vstack([gapped, values[0 if n_kept == 1 else n_gapped :]]))
    assert_allclose(model.eigenvalues_[:2], complete.eigenvalues_[:2], rtol=0.04)
    assert model.variance_explained_ == pytest.approx(complete.variance_explained_, abs=0.01)


def test_dense_curves_at_their_own_times_need_no_mixed_model(tmp_path):
    t = np.sort(np.random.default_rng(0).uniform(size=(100, 150)))
    values, truth = rank_two(100, 1, 0, t)
    model = fn.FPCA(2).fit(data := long(values, t))
    assert model.sparse_rank_ is None
    assert_allclose(model.eigenvalues_[:2], truth, rtol=0.05)
    model.save(tmp_path / "model.npz")
    assert_allclose(fn.load(tmp_path / "model.npz").transform(data[:3]), model.scores_[:3])


def test_noise_that_grows_along_sparse_curves_earns_no_component():
    t = np.sort(np.random.default_rng(0).uniform(size=(300, 8)))
    values, truth = rank_two(300, 0.05 + t, 0, t)
    model = fn.FPCA(2).fit(long(values, t))
    assert_allclose(model.explained_variance_ratio_, truth / truth.sum(), atol=0.02)


def test_harmonics_with_plain_noise_keep_their_detail():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 101)
    truth = rng.normal(1, 0.25, (230, 2)) @ np.exp(-(((t - np.c_[[0.3, 0.7]]) / 0.085) ** 2))
    train, new = np.split(truth + rng.normal(0, 0.03, truth.shape), [30])
    model = fn.FPCA(2).fit(train)
    plain = fn.FPCA(2, basis=model.basis_, lam=model.lam_).fit(train)
    ours, theirs = (fn.rmse(each.reconstruct(new), truth[30:]) for each in (model, plain))
    assert ours < 1.1 * theirs


@given(row=st.integers(0, 59), column=st.integers(0, 48), run=st.integers(1, 3))
def test_a_code_for_missing_gives_the_fit_with_nan(row, column, run):
    values = rank_two(60, 0.1, 0)[0]
    values[row, column : column + run] = -999
    model = fn.FPCA(2).fit(values)
    assert_array_equal(
        model.scores_, fn.FPCA(2).fit(np.where(values == -999, np.nan, values)).scores_
    )
    assert model.set_aside_[["id", "t"]].values.tolist() == [[row, t] for t in T[column:][:run]]
    assert values[row, column] == -999


def test_warns_of_gross_values_in_a_fit_in_new_curves_and_in_the_report(tmp_path):
    days = pd.date_range("2024", periods=51)
    values = np.dstack([rank_two(60, 0.1, seed)[0] for seed in (0, 1)])
    clean = fn.FPCA(2).fit(fn.Observations(values.copy(), days))
    values[7, 31, 1] = 50
    data = fn.Observations(values, days, variables=["a", "b"])
    sentence = "50 of curve '7' at 2024-02-01"
    with pytest.warns(fn.DataWarning, match=sentence):
        model = fn.FPCA(2).fit(data)
    assert model.set_aside_.values.tolist() == [[7, days[31], "b", 50]]
    model.save(tmp_path / "model.npz")
    with pytest.warns(fn.DataWarning, match=sentence):
        scores = fn.load(tmp_path / "model.npz").transform(data[7])
    assert_allclose(scores[0], clean.scores_[7], atol=0.01)
    assert sentence in fn.write_report(tmp_path / "report.html", model, data, refit=False)
    assert fn.FPCA(3, screen=False).fit(values).set_aside_.empty
    values[7, :, 1] += 500 * np.exp(-(((T - 0.5) / 0.1) ** 2))
    with pytest.warns(fn.DataWarning, match="curve '7' carries 100% of component"):
        fn.FPCA(3).fit(values)


def test_a_spike_among_sparse_points_is_set_aside():
    t = np.sort(np.random.default_rng(0).uniform(size=(150, 6)))
    values = rank_two(150, 0.1, 0, t)[0]
    values[5, 2] += 12 * values.std()
    model = fn.FPCA(2).fit(long(values, t))
    assert model.set_aside_.id.tolist() == [5]
    assert model.noise_variance_[0] == pytest.approx(0.01, rel=0.15)


def test_a_code_is_found_among_few_curves_and_among_few_levels():
    values = rank_two(100, 1, 0)[0]
    for spoilt in values[:5].copy(), values.round().clip(-2, 2):
        spoilt[3, 3] = -999
        assert fn.FPCA(1).fit(spoilt).set_aside_.value.tolist() == [-999]


def test_real_peaks_are_left_alone():
    rng, base = np.random.default_rng(0), rank_two(100, 0.1, 0)[0]
    beats, line, bump = base.copy(), base.copy(), base.copy()
    beats[np.arange(100), rng.integers(51, size=100)] += rng.normal(50, 5, 100)
    line[:4, 20] += [40, 45, 50, 60]
    bump[3] += 100 * np.exp(-(((T - 0.5) / 0.05) ** 2))
    rain = (rng.random((60, 365)) < 0.3) * rng.lognormal(0, 1.2, (60, 365))
    for values in beats, line, bump, rain, 1.0 * (rng.random((60, 51)) < 0.002):
        assert fn.FPCA(1).fit(values).set_aside_.empty


def test_heavy_tails_seldom_lose_a_value():
    tables = (np.random.default_rng(seed).standard_t(3, (60, 200)) for seed in range(100))
    assert np.mean([len(fn.FPCA(1).fit(x).set_aside_) > 0 for x in tables]) <= 0.05


def test_partial_fit_sets_values_aside_in_every_piece():
    values, model = rank_two(2600, 0.1, 0)[0], fn.FPCA(2)
    values[[5, 70, 2500], 9], values[2550] = -999, np.nan
    for piece in np.split(np.arange(2600), [50, 2100]):
        model.partial_fit(fn.Observations(values[piece], T, piece))
    assert model.set_aside_.id.tolist() == [5, 70, 2500]
    assert_allclose(model.eigenvalues_[:2], fn.FPCA(2).fit(values).eigenvalues_[:2], rtol=0.002)
    assert np.flatnonzero(np.isnan(model.scores_[:, 0])).tolist() == [450]


def test_warns_of_an_empty_curve_which_takes_no_part(tmp_path):
    values = rank_two(30, 0.1, 0)[0]
    padded = np.insert(values, 4, np.nan, axis=0)
    with pytest.warns(fn.DataWarning, match="no scores: '4'"):
        model = fn.FPCA(2).fit(padded)
    assert_array_equal(model.scores_, np.insert(fn.FPCA(2).fit(values).scores_, 4, np.nan, axis=0))
    with pytest.warns(fn.DataWarning):
        assert np.isnan(model.reconstruct(padded)).any(axis=1).tolist() == [
            i == 4 for i in range(31)
        ]
    assert "'4'" in fn.write_report(tmp_path / "report.html", model, padded)
    assert "nan" not in (tmp_path / "report.html").read_text().split("<svg")[0]


def test_a_few_late_visits_are_scored_but_shape_no_component():
    t = np.sort(np.random.default_rng(0).uniform(size=(150, 6)))
    values = rank_two(150, 0.1, 0, t)[0] + 3 * t
    late, kept = t.copy(), np.ones(t.shape, bool)
    late[:3, -1], kept[:3, -1], values[:3, -1] = [2, 3.5, 6], False, [5, 7, 9]
    model, without = (
        fn.FPCA(2).fit(long(y, x)) for y, x in ((values, late), (np.where(kept, values, np.nan), t))
    )
    assert_allclose(model.support_, (0, 1), atol=0.01)
    assert_allclose(model.eigenvalues_[:2], without.eigenvalues_[:2], rtol=0.01)
    assert_allclose(model.scores_, without.scores_, atol=0.05)
    bounds = fn.bootstrap(model, long(values, late), 40).eigenvalues
    assert (
        0.6 < bounds.lower[0] / bounds.estimate[0] < 1 < bounds.upper[0] / bounds.estimate[0] < 1.6
    )


def test_times_far_apart_by_design_are_all_supported():
    t = 2.0 ** np.arange(12)
    values = rank_two(40, 0.1, 0, np.log(t) / 8)[0]
    values[np.random.default_rng(0).random(values.shape) < 0.3] = np.nan
    assert fn.FPCA(1).fit(fn.Observations(values, t)).support_ == (1, 2048)


def test_a_completion_is_told_from_a_fit():
    values = rank_two(30, 0.1, 0)[0]
    model, early = fn.FPCA(2).fit(values), np.where(T <= 0.5, values[:1], np.nan)
    assert_array_equal(model.extrapolated(early)[0], T > 0.5)
    (dotted,) = (
        each
        for each in fn.plots.reconstructions(model, early, ax=Figure()).lines
        if each.get_ls() == ":"
    )
    assert_array_equal(np.isfinite(dotted.get_ydata()), dotted.get_xdata() > 0.5)


def test_bands_hold_their_level_at_each_time_when_noise_grows():
    noise = 0.1 + 0.4 * T
    new = rank_two(2000, noise, 1)[0]
    again = rank_two(2000, 0, 1)[0] + noise * np.random.default_rng(2).normal(size=new.shape)
    bands = fn.FPCA(2).fit(rank_two(200, noise, 0)[0]).prediction_bands(new)
    assert_allclose(np.mean((bands.lower < again) & (again < bands.upper), axis=0), 0.9, atol=0.05)


@given(seed=st.integers(0, 100), copies=st.integers(2, 4), jitter=st.sampled_from([0, 0.1]))
def test_copies_and_subjects_stay_in_one_fold(seed, copies, jitter):
    values = np.tile(rank_two(30, 0.5, seed)[0], (copies, 1))
    values += np.random.default_rng(seed).normal(0, jitter, values.shape)
    groups = clusters(fn.Observations(values, T, subjects=np.r_[0, np.arange(len(values) - 1)]))
    assert_array_equal(groups, np.tile(groups[:30], copies))
    assert groups[0] == groups[1]
    assert groups.max() > 15


def test_bands_and_outliers_hold_for_new_subjects():
    def study(n_subjects, seed):
        own = np.repeat(fn.brownian_bridge(n_subjects, n_points=51, random_state=seed).values, 5, 0)
        own = own + 0.5 * fn.brownian_bridge(len(own), n_points=51, random_state=[seed, 1]).values
        noise = np.random.default_rng(seed).normal(0, 0.02, (2, *own.shape))
        return fn.Observations(own + noise[0], T, subjects=np.arange(len(own)) // 5), own + noise[1]

    covered, flagged, hidden = [], [], np.arange(51) % 7 == 3
    for seed in range(4):
        model, (new, again) = fn.FPCA(8).fit(study(26, seed)[0]), study(100, 10 + seed)
        bands = model.prediction_bands(new.at_times(~hidden), T[hidden])
        covered.append(np.mean((bands.lower < again[:, hidden]) & (again[:, hidden] < bands.upper)))
        flagged.append(model.outliers(new).outlier.mean())
    assert 0.87 < np.mean(covered) < 0.93
    assert np.mean(flagged) < 0.03


@pytest.mark.parametrize("sparse", [False, True])
def test_components_of_a_derivative(sparse, tmp_path):
    sample = fn.simulate_case(1, 200, n_points=8 if sparse else 51, irregular=sparse)
    model, data = fn.FPCA(2, deriv=1).fit(sample.observations), sample.observations
    assert_allclose(model.eigenvalues_[:2], 2 * np.pi**2 * sample.latent.var(axis=0), rtol=0.05)
    slopes = (sample.truth(T + 1e-6) - sample.truth(T - 1e-6)) / 2e-6
    assert fn.rrmse(model.reconstruct(data, T), slopes) < 0.05
    assert_allclose(model.transform(model.to_curves(model.scores_)), model.scores_, atol=1e-9)
    model.save(tmp_path / "model.npz")
    assert_allclose(fn.load(tmp_path / "model.npz").transform(data), model.scores_, atol=1e-9)


def test_smoothing_for_a_second_derivative_is_not_that_for_the_curves():
    values = np.sin(4 * T) + np.random.default_rng(0).normal(0, 0.01, (20, 51))
    errors = [
        fn.rrmse(fn.smooth(values, deriv=d).curves(T, 2), np.tile(-16 * np.sin(4 * T), (20, 1)))
        for d in (0, 2)
    ]
    assert errors[1] < min(0.1, errors[0] / 2)


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_values_beyond_the_range_of_squares_are_refused(factor):
    with pytest.raises(ValueError, match="change their unit"):
        fn.FPCA().fit(factor * rank_two(20, 0.1, 0)[0])


def test_too_many_variables_are_refused():
    with pytest.raises(ValueError, match="number of variables is 15000, past the limit"):
        fn.FPCA().fit(np.random.default_rng(0).normal(size=(20, 20, 3000)))


@pytest.mark.parametrize("layout", ["own times", "some partial"])
def test_a_given_basis_and_lam_smooth_incomplete_curves_as_they_do_complete_ones(layout):
    t = np.linspace(0, 1, 200)
    model = fn.FPCA(2, basis=fn.BSplineBasis((0, 1), 15), lam=0.05)
    complete = model.fit(rank_two(100, 0.1, 0, t)[0]).eigenvalues_[:2]
    if layout == "own times":
        t = np.sort(np.random.default_rng(0).uniform(size=(100, 200)))
    values, truth = rank_two(100, 0.1, 0, t)
    values[:30, 120:] *= np.nan if layout == "some partial" else 1
    assert complete[1] < 0.8 * truth[1]
    assert_allclose(model.fit(long(values, t, domain=(0, 1))).eigenvalues_[:2], complete, rtol=0.05)


def test_many_sparse_curves_are_thinned_for_the_fit_and_all_scored():
    t = np.sort(np.random.default_rng(0).uniform(size=(9_000, 8)))
    values, truth = rank_two(len(t), 0.3, 0, t)
    model = fn.FPCA(2).fit(long(values, t))
    assert np.isfinite(model.scores_).all()
    assert_allclose(model.eigenvalues_[:2], truth, rtol=0.03)
