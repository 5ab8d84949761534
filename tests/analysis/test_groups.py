from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyfnpca as fn
from pyfnpca.inference.contrasts import Contrasts, findings
from pyfnpca.inference.linear_model import LinearModel
from pyfnpca.inference.permutations import permutations
from pyfnpca.inference.units import Units
from pyfnpca.model.layout import Layout

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 21)
BASIS = fn.BSplineBasis((0, 1), 6)
BUMP = np.exp(-(((T - 0.7) / 0.15) ** 2))


def p_value_of(values, groups, subjects, level, rng):
    """Of `compare_groups`, without the time that fitting the curves takes."""
    design = np.eye(groups.max() + 1)[groups]
    model, units = LinearModel.of(Layout.of(design, subjects), values), Units(subjects, np.empty(0))
    contrasts, rows = Contrasts(model, units, values[..., None], 39), np.eye(design.shape[1])
    found = [contrasts(second - first) for first, second in combinations(rows, 2)]
    orders = permutations(subjects, groups, 39, 100, rng)
    return findings(found, level, contrasts.permuted(found, contrasts.values, orders)).p_value


def walks(rng, *shape):
    return rng.normal(size=(*shape, len(T))).cumsum(axis=-1) / 4 + rng.normal(size=(*shape, 1))


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), is_paired=st.booleans())
def test_the_pointwise_results_are_those_of_the_t_tests(seed, is_paired):
    coefs = np.random.default_rng(seed).normal(size=(16, 6)) * np.arange(1, 17)[:, None]
    cut, subjects = (8, np.tile(range(8), 2)) if is_paired else (5, None)
    curves = fn.Curves(BASIS, coefs, subjects=subjects)
    result = fn.compare_groups(curves, np.arange(16) >= cut, t=T, n_permutations=99)
    first, second = np.split(curves(T), [cut])
    test = (
        stats.ttest_rel(second, first)
        if is_paired
        else stats.ttest_ind(second, first, equal_var=False)
    )
    assert_allclose(result.statistic, test.statistic)
    wide = result.difference_simultaneous
    # Skew and unequal variances can only widen Student's interval.
    usual = stats.t.ppf(0.975, len(first) - 1 if is_paired else len(first) + len(second) - 2)
    least = np.minimum(result.difference.estimate * (1 + usual / test.statistic), wide.upper)
    assert (result.difference.upper >= least - 1e-9).all()
    assert (len(result.regions) > 0) == (result.p_value <= 0.05)
    assert result.is_in_region[result.p_values <= 0.05].all()
    assert_allclose(result.means(T), [first.mean(axis=0), second.mean(axis=0)], atol=1e-9)
    assert_array_equal(wide.lower * wide.upper > 0, result.p_values <= 0.05)
    assert result.design == ("within" if is_paired else "between")


@pytest.mark.parametrize(
    ("subjects", "groups", "spreads"),
    [
        (range(40), [0] * 10 + [1] * 30, [3, 1]),
        ([*range(12), *range(12), *range(12)], np.repeat(range(3), 12), [1, 1, 2]),
        ([*range(20), *range(5, 23)], [0] * 20 + [1] * 18, [1, 1]),
    ],
)
def test_the_level_holds_with_unequal_variances_and_repeats(subjects, groups, spreads):
    rng, subjects, groups = np.random.default_rng(0), np.array(subjects), np.array(groups)
    p_values = []
    for _ in range(300):
        values = walks(rng, 40)[subjects] + walks(rng, len(groups))
        values = values[:, ::3] * np.take(spreads, groups)[:, None]
        p_values.append(p_value_of(values, groups, subjects, 0.9, rng))
    assert 0.04 < np.mean(np.array(p_values) <= 0.1) < 0.135


def test_levels_alone_get_the_t_tests_p_value_and_interval():
    levels, groups = stats.norm.ppf((np.arange(60) + 0.5) / 60), np.arange(120) >= 60
    values = np.append(levels, 1.01 * levels + 0.3)
    curves = fn.Curves(BASIS, np.outer(values, np.ones(6)))
    result = fn.compare_groups(curves, groups, t=T[::5], n_permutations=9_999)
    test = stats.ttest_ind(values[60:], values[:60], equal_var=False)
    assert result.p_value == pytest.approx(test.pvalue, rel=0.15)
    for band in result.difference, result.difference_simultaneous:
        assert_allclose(band.upper - band.lower, np.ptp(test.confidence_interval()), rtol=0.06)


def test_five_pairs_get_the_exact_p_value_and_are_told_that_it_is_the_least(tmp_path):
    values = walks(np.random.default_rng(0), 10) + np.repeat([0, 50], 5)[:, None]
    data, after = fn.Observations(values, T, subjects=np.tile(range(5), 2)), np.arange(10) >= 5
    for seed in range(3):
        with pytest.warns(UserWarning, match="least p-value is 0.0625"):
            result = fn.compare_groups(data, after, random_state=seed)
        assert (result.p_value, len(result.regions)) == (2 / 32, 0)
    model, path = fn.FPCA(1).fit(data), tmp_path / "report.html"
    assert "cannot be told apart" in fn.write_report(path, model, data, groups=after, refit=False)


def test_a_broad_effect_of_uneven_size_is_found_where_no_time_stands_out():
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 101)
    effects = np.outer([0.6, 3.3, 2.8, 4.8, 2.8, 1.6, 1.1], (t > 0.4) & (t < 0.85))
    before = rng.normal(size=(7, 101)).cumsum(axis=1)
    after = before + effects + rng.normal(size=(7, 101)) / 3
    curves = fn.Curves(fn.PolygonalBasis(t), np.vstack([before, after]), subjects=[*range(7)] * 2)
    result = fn.compare_groups(curves, np.arange(14) >= 7, t=t)
    assert result.p_values.min() > 0.05 >= result.p_value == result.regions.p_value.min()
    assert_allclose(result.regions[["start", "end"]], [[0.41, 0.84]], atol=0.03)


def test_skewed_groups_of_unequal_spread_keep_the_level():
    rng, groups, cells = np.random.default_rng(0), np.repeat([0, 1], [15, 45]), np.arange(60)
    p_values = []
    for _ in range(200):
        values = (rng.lognormal(size=(60, 8)) - np.exp(0.5)) * (2 - groups)[:, None]
        p_values.append(p_value_of(values, groups, cells, 0.95, rng))
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


def test_a_table_that_holds_each_row_thrice_gives_no_more_evidence():
    coefs, groups = np.random.default_rng(0).normal(size=(20, 6)), np.arange(20) % 2
    once, thrice = (
        fn.compare_groups(fn.Curves(BASIS, coefs.repeat(n, axis=0)), groups.repeat(n))
        for n in (1, 3)
    )
    assert_allclose(thrice.statistic, once.statistic)


def test_copies_of_a_subjects_curve_add_no_evidence():
    coefs, groups = np.random.default_rng(0).normal(size=(20, 6)), np.arange(20) % 2
    rows = np.repeat(range(20), np.arange(20) % 7 + 1)
    once = fn.compare_groups(fn.Curves(BASIS, coefs), groups)
    often = fn.compare_groups(fn.Curves(BASIS, coefs[rows], subjects=rows), groups[rows])
    assert often.sizes == {0: 10, 1: 10}
    pd.testing.assert_frame_equal(once.table(), often.table())


def test_a_dropout_does_not_cost_the_pairing():
    rng = np.random.default_rng(0)
    subjects, after = np.tile(range(15), 2)[:-2], np.arange(28) >= 15
    values = 20 * walks(rng, 15)[subjects] + 0.3 * walks(rng, 28) + np.outer(after, BUMP)
    result = fn.compare_groups(fn.Observations(values, T, subjects=subjects), after)
    assert (result.design, result.p_value < 0.01) == ("mixed", True)
    assert fn.rmse(result.difference.estimate[None], BUMP[None]) < 0.25


def test_it_says_which_groups_differ_where_and_in_what():
    rng, groups = np.random.default_rng(0), np.repeat(["low", "mid", "high"], 40)
    values = np.stack([walks(rng, 120), walks(rng, 120)], axis=2) / 3
    values[80:, :, 1] += 1.5 * BUMP
    data = fn.Observations(values, pd.date_range("2024", periods=21), variables=["hip", "knee"])
    ordered = pd.Categorical(groups, ["low", "mid", "high", "unused"])
    result = fn.compare_groups(data, ordered, fn.FPCA(3).fit(data))
    assert result.pairs == [("low", "mid"), ("low", "high"), ("mid", "high")]
    assert result.difference.estimate.shape == (3, 21, 2)
    regions = result.regions
    assert regions[["second", "variable"]].values.tolist() == [["high", "knee"]] * 2
    assert regions["start"].between("2024-01-10", "2024-01-14").all()
    clear = result.scores[result.scores["p_value"] < 0.05]
    assert set(clear["second"]) == {"high"}
    assert fn.plots.groups(result, ax=Figure()).shape == (2, 4)


def test_a_difference_between_sparse_curves_is_not_shrunk():
    rng, groups = np.random.default_rng(0), np.arange(500) % 2
    values = walks(rng, 500) / 2 + rng.normal(size=(500, 21)) + np.outer(groups, 1 + T)
    values[rng.random(values.shape).argsort(axis=1) >= 3] = np.nan
    values[groups == 1, -4:] = np.nan
    result = fn.compare_groups(
        fn.Observations(values, T)[~np.isnan(values).all(axis=1)],
        groups[~np.isnan(values).all(axis=1)],
    )
    _, lower, upper = result.difference_simultaneous
    assert result.t[-1] == T[-5]
    assert ((lower < 1 + result.t) & (1 + result.t < upper)).all()
    assert np.mean(result.difference.estimate - 1 - result.t) == pytest.approx(0, abs=0.12)


def test_the_report_shows_groups_and_levels_with_their_names_as_text(tmp_path):
    rng, subjects = np.random.default_rng(0), np.repeat(range(30), 2)
    values = walks(rng, 30)[subjects] + walks(rng, 60) / 2 + np.outer(subjects >= 15, 4 * BUMP)
    data = fn.Observations(values, T, subjects=subjects)
    groups, path = np.where(subjects < 15, "<b>", "$x^2$"), tmp_path / "report.html"
    summary = fn.write_report(path, fn.FPCA().fit(data), data, groups=groups, refit=False)
    assert "mean curves differ (permutation test, p = 0.001)" in summary
    assert "lies between the 30 subjects" in summary
    page = path.read_text()
    assert "15 in &lt;b&gt;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([0] * 12, "1 different value"),
        ([0] * 10 + [1] * 2, "Group 1 has 2 subject"),
        ([0, 1] * 5, "10 entries, but there are 12"),
        ([0, 1] * 5 + [None, 0], "missing"),
        ("sex", "one entry for each curve"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=message):
        fn.compare_groups(walks(np.random.default_rng(0), 12), groups)
