import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyfnpca as fn
from pyfnpca.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 31)
BASIS = fn.BSplineBasis((0, 1), 6)
SPEED, MALE = np.sin(2 * np.pi * T), 2 * T**2
SHAPES = np.sqrt(2) * np.cos(np.pi * np.outer([1, 2, 3], T))  # between, slope, within


def study(n_subjects=60, n_curves=5, slopes=0.0, n_points=None, seed=0, noise=0.2):
    """The data, and each subject's own slope. Variances are 1 between and 0.25 within."""
    rng, subjects = np.random.default_rng(seed), np.repeat(range(n_subjects), n_curves)
    n, (levels, own) = len(subjects), rng.normal(0, [[1], [slopes]], (2, n_subjects))
    speed, sex = rng.normal(5, 2, n), np.array(["F", "M"])[subjects % 2]
    scores = levels[subjects], own[subjects] * (speed - 5), rng.normal(0, 0.5, n)
    values = (
        10 + np.outer(speed, SPEED) + np.outer(sex == "M", MALE) + np.transpose(scores) @ SHAPES
    )
    values += rng.normal(0, noise, values.shape)
    if n_points:
        values[rng.random(values.shape).argsort(axis=1) >= n_points] = np.nan
    known = pd.DataFrame({"speed": speed, "sex": sex, "idle": rng.normal(size=n)})
    return fn.Observations(values, T, subjects=subjects, covariates=known), own


def with_columns(data, **columns):
    table = data.covariates.assign(**columns).reset_index(drop=True)
    return fn.Observations(data.values, data.t, subjects=data.subjects, covariates=table)


@pytest.fixture(scope="module")
def data():
    return study(slopes=0.3)[0]


@pytest.fixture(scope="module")
def model(data):
    return fn.FunctionalMixedModel("speed + sex + idle", "speed", n_between=1, n_within=1).fit(data)


@pytest.mark.parametrize("n_points", [None, 27, 6])
def test_effects_levels_and_slopes_are_recovered(n_points):
    data, slopes = study(200, 5, 0.3, n_points)
    model = fn.FunctionalMixedModel("speed + sex + idle", "speed", n_between=1, n_within=1).fit(
        data
    )
    assert model.coef_.ids.tolist() == ["Intercept", "speed", "sex[T.M]", "idle"]
    truth, band = np.array([10 + 0 * T, SPEED, MALE, 0 * T]), model.coef_band(simultaneous=True)
    assert ((band.lower < truth) & (truth < band.upper)).all()
    assert (np.mean(band.upper - band.lower, axis=1) < [1.2, 0.2, 1, 0.25]).all()
    assert (model.anova().p_value < 0.01).tolist() == [True, True, False]
    levels = model.between_, model.slopes_["speed"], model.within_
    assert_allclose([x.eigenvalues_.sum() for x in levels], [1, slopes.var(), 0.25], rtol=0.2)
    for level, shape in zip(levels, SHAPES, strict=True):
        assert abs(np.corrcoef(level.harmonics_(T)[0], shape)[0, 1]) > 0.99
    assert abs(np.corrcoef(levels[1].scores_[:, 0], slopes)[0, 1]) > 0.85
    assert model.between_share_ == pytest.approx(1.36 / 1.61, abs=0.03)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_curves_get_least_squares_and_the_errors_of_hc2(seed):
    rng = np.random.default_rng(seed)
    known = pd.DataFrame(rng.normal(size=(25, 2)), columns=["a", "b"])
    curves = fn.Curves(BASIS, rng.normal(size=(25, 6)), covariates=known)
    model, design = fn.FunctionalMixedModel("a + b").fit(curves), np.insert(known.values, 0, 1, 1)
    weights, values = np.linalg.pinv(design), curves(model.t_)
    assert_allclose(model.coef_(model.t_), weights @ values, atol=1e-10)
    squares = (values - design @ weights @ values) ** 2 / (1 - np.diag(design @ weights))[:, None]
    expected = weights[1] @ values / np.sqrt(weights[1] ** 2 @ squares)
    assert_allclose(model.contrast("a").statistic, expected)


def test_levels_alone_get_the_paired_t_test():
    change = stats.norm.ppf((np.arange(12) + 0.5) / 12) + 0.55
    values, known = np.append(np.arange(12), np.arange(12) + change), {"after": np.arange(24) // 12}
    curves = fn.Curves(
        BASIS, np.outer(values, np.ones(6)), subjects=[*range(12)] * 2, covariates=known
    )
    model, test = fn.FunctionalMixedModel("after").fit(curves), stats.ttest_1samp(change, 0)
    [(_, freedom, statistic, p_value)] = model.anova().to_numpy()
    assert (freedom, statistic) == pytest.approx((11, test.statistic))
    assert p_value == pytest.approx(test.pvalue, rel=0.2)
    for simultaneous in False, True:
        band = model.coef_band(simultaneous=simultaneous)
        assert_allclose((band.upper - band.lower)[1], np.ptp(test.confidence_interval()), rtol=0.08)


def test_slopes_that_nobody_named_widen_the_band_and_are_no_effect():
    rejected = []
    for seed in range(25):
        data = study(8, 15, 0.5, seed=seed)[0]
        flat = data.values - np.outer(data.covariates.speed, SPEED)
        flat = fn.Observations(flat, T, subjects=data.subjects, covariates=data.covariates)
        rejected.append(fn.FunctionalMixedModel("speed").fit(flat).anova().p_value.item() <= 0.05)
    assert sum(rejected) <= 3


def test_smoothing_beats_least_squares():
    data = study(40, 1, noise=2)[0]
    truth = np.array([SPEED, 0 * T])
    estimate = fn.FunctionalMixedModel("speed + idle + sex").fit(data).coef_
    known = data.covariates
    design = np.column_stack([np.ones(40), known.speed, known.idle, known.sex == "M"])
    plain = np.linalg.lstsq(design, data.values)[0][1:3]
    assert np.sum((estimate(T)[1:3] - truth) ** 2) < 0.5 * np.sum((plain - truth) ** 2)


def test_a_response_whose_size_differs_much_between_subjects_is_not_flattened():
    rng, subjects, cue = np.random.default_rng(0), np.repeat(range(7), 40), np.tile([0, 1], 140)
    response = np.exp(-(((T - 0.4) / 0.08) ** 2))
    sizes = np.array([0.5, 1, 1.5, 2, 4, 7, 12])
    values = np.outer(sizes[subjects] * cue, response) + rng.normal(0, 0.3, (280, len(T)))
    data = fn.Observations(values, T, subjects=subjects, covariates={"cue": cue})
    peak = fn.FunctionalMixedModel("cue", "cue").fit(data).coef_(0.4)[1]
    assert peak == pytest.approx(sizes.mean(), rel=0.2)


def test_units_origins_codings_and_order_change_nothing(data):
    setting = {"speed": 7.0, "sex": "M"}
    first = fn.FunctionalMixedModel("speed * sex").fit(data)
    moved = with_columns(data, speed=1e4 + 100 * data.covariates.speed)[::-1]
    second = fn.FunctionalMixedModel('C(sex, Treatment("M")) * speed').fit(moved)
    assert_allclose(
        second.predict(setting | {"speed": 10_700})(T), first.predict(setting)(T), atol=1e-3
    )
    assert_allclose(
        second.anova().statistic.to_numpy()[[1, 0, 2]], first.anova().statistic, rtol=1e-3
    )


def test_a_spline_of_a_covariate_follows_its_bend_after_saving_too(tmp_path):
    data = study(150)[0]
    speed = data.covariates.speed.to_numpy()
    values = data.values + np.outer((speed - 5) ** 2 / 4, 1 + T)
    bent = fn.Observations(values, T, subjects=data.subjects, covariates=data.covariates)
    for term in "ns(speed, df=4)", "bs(speed, df=4)", "poly(speed, 2)", "speed + I(speed**2)":
        fn.FunctionalMixedModel(f"sex + {term}").fit(bent).save(tmp_path / "model.npz")
        found = fn.load(tmp_path / "model.npz").predict({"speed": [3, 5, 7], "sex": "F"})(T)
        assert_allclose(found[0] + found[2] - 2 * found[1], 2 * (1 + T), rtol=0.2)


def test_contrasts_by_weights_and_by_settings_agree(model):
    usual = {"speed": 5, "idle": 0}
    by_settings = model.contrast(usual | {"sex": "M"}, usual | {"sex": "F"})
    by_name, band = model.contrast("sex[T.M]"), model.coef_band()
    assert_allclose(by_settings.difference, by_name.difference)
    assert_allclose(by_name.difference, np.array(band)[:, 2], rtol=1e-6)
    assert by_name.p_value == model.anova().p_value["sex"] == by_name.regions.p_value.min()
    assert by_name.regions.end.max() == 1
    several = model.contrast({"speed": [6, 7], "idle": 0, "sex": "F"}, usual | {"sex": "F"})
    assert_allclose(several.difference.estimate, np.outer([1, 2], model.coef_(T)[1]))
    assert len(several.table()) == 2 * len(T)


def test_reconstructions_hold_effects_and_slopes_and_adjusting_takes_the_effects_off(model, data):
    assert_allclose(model.transform(data), model.scores_, atol=1e-8)
    new = study(slopes=0.3, seed=1)[0]
    assert np.std(model.reconstruct(new[:4]) - new.values[:4]) < 0.3
    bands = model.prediction_bands(new[:50])
    assert 0.8 < np.mean((bands.lower < new.values[:50]) & (new.values[:50] < bands.upper)) < 0.97
    adjusted = model.adjusted(data)
    assert_allclose(adjusted.values.mean(axis=0), data.values.mean(axis=0))
    assert fn.FunctionalMixedModel("speed + sex").fit(adjusted).anova().p_value.min() > 0.2


def test_the_means_of_visits_and_of_groups_are_cases_of_it(data):
    visits = np.tile(range(5), 60)
    timed = fn.Observations(data.values, T, subjects=data.subjects, visits=visits)
    means = fn.MultilevelFPCA(visit_means=True).fit(timed).visit_means_
    mixed = fn.FunctionalMixedModel("C(visit)").fit(timed)
    assert_allclose(mixed.predict({"visit": range(5)})(T), means(T))
    single = study(40, 1)[0]
    groups = fn.compare_groups(single, single.covariates.sex, adjust="speed")
    contrast = fn.FunctionalMixedModel("sex + speed").fit(single).contrast("sex[T.M]")
    assert_allclose(groups.statistic, contrast.statistic, rtol=1e-6)


@pytest.mark.parametrize("n_points", [None, 8])
def test_adjusting_removes_a_difference_that_a_covariate_makes(n_points):
    data = study(100, 1, n_points=n_points)[0]
    is_fast = data.covariates.speed + np.random.default_rng(1).normal(size=100) > 5
    assert fn.compare_groups(data, is_fast).p_value == 0.001
    assert fn.compare_groups(data, is_fast, adjust="speed + sex").p_value > 0.05
    with pytest.raises(ValueError, match=r"'sex\[T.M\]' follows from 'group M'"):
        fn.compare_groups(data, data.covariates.sex, adjust="sex")


@pytest.mark.parametrize("n_points", [None, 8])
def test_a_derivative_has_the_derivative_of_the_effect(n_points):
    data = study(100, 3, n_points=n_points)[0]
    model = fn.FunctionalMixedModel("speed + sex", deriv=1).fit(data)
    band, truth = model.coef_band(), 2 * np.pi * np.cos(2 * np.pi * T)
    assert np.sqrt(np.mean((band.estimate[1] - truth) ** 2)) < 0.1 * truth.std()
    assert np.mean((band.lower[1] < truth) & (truth < band.upper[1])) > 0.85
    assert np.median(band.upper[1] - band.lower[1]) < truth.std() / 3
    assert np.nanvar(model.adjusted(data).values, axis=0).mean() < 1.6


def test_each_variable_has_its_own_effect(data):
    values = np.stack([data.values, 1e3 * data.values[::-1]], axis=2)
    both = fn.Observations(
        values, T, variables=["a", "b"], subjects=data.subjects, covariates=data.covariates
    )
    model = fn.FunctionalMixedModel("speed", variable_weights="variance").fit(both)
    assert model.coef_band().lower.shape == (2, len(T), 2)
    assert_allclose(model.coef_(T)[1, :, 0], SPEED, atol=0.15)
    assert set(model.contrast("speed").regions.variable) == {"a"}


def test_no_band_is_given_where_a_group_has_no_points():
    data = study(60, 1)[0]
    values = np.where(np.outer(data.covariates.sex == "M", T > 0.7), np.nan, data.values)
    model = fn.FunctionalMixedModel("speed + sex").fit(
        fn.Observations(values, T, covariates=data.covariates)
    )
    assert_array_equal(np.isnan(model.coef_band().lower[2]), T > 0.7)


def test_a_saved_model_keeps_its_answers_and_no_curves(model, data, tmp_path):
    model.save(tmp_path / "a.npz")
    model.save(tmp_path / "b.npz", include_curves=True)
    copies = (
        fn.load(tmp_path / "a.npz"),
        fn.load(tmp_path / "b.npz"),
        pickle.loads(pickle.dumps(model)),
    )
    for copy in copies:
        pd.testing.assert_frame_equal(copy.anova(), model.anova())
        pd.testing.assert_frame_equal(copy.coef_table(0.93), model.coef_table(0.93))
        assert_allclose(copy.reconstruct(data), model.reconstruct(data))
    assert copies[1].contrast("idle").p_value == model.contrast("idle").p_value
    with pytest.raises(ValueError, match="include_curves=True"):
        copies[0].contrast("idle")
    with np.load(tmp_path / "a.npz") as entries:
        assert max(x.size for x in entries.values() if len(data) in x.shape) == model.scores_.size


@pytest.mark.parametrize(
    ("formula", "random", "message"),
    [
        ("age", None, r"no covariate 'age', only \['speed'"),
        ("gap", None, "'gap' is missing for 1 curve.*first for '3'"),
        ("speed + twice", None, "'twice' follows from 'speed'"),
        ("fixed", None, "'fixed' is the same for all curves"),
        ("log(idle)", None, r"'log\(idle\)' is not finite"),
        ("C(speed)", None, r"levels of C\(speed\)"),
        ("when", None, "'when' holds times"),
        ("0 + sex", None, "needs its intercept"),
        ("speed + (1 | id)", None, "has a bar"),
        ("speed +", None, "cannot be read"),
        ("sex", "speed", "'speed', which the formula lacks"),
        ("sex", "sex", r"'sex\[T.M\]' does not vary within any subject"),
        ("C(person)", None, "no variation between subjects"),
    ],
)
def test_a_bad_design_is_refused_by_name(data, formula, random, message):
    speed = data.covariates.speed
    columns = {"twice": 2 * speed + 1, "fixed": 0.1, "gap": speed.where(speed.index != 3)}
    data = with_columns(data, **columns, when=pd.Timestamp(0), person=data.subjects)
    with pytest.raises(ValueError, match=message):
        fn.FunctionalMixedModel(formula, random).fit(data)


@pytest.mark.parametrize(
    "formula",
    [
        "I(open('ran', 'w'))",
        "{__import__('os').mkdir('ran')}",
        "np.save('ran', speed)",
        "I(speed.to_csv('ran'))",
        "I([open('ran', 'w') for x in speed])",
        "log(speed, out=open('ran', 'w'))",
        "I(f\"{open('ran', 'w')}\")",
        "I(speed + 9**9**9**9)",
        "bs(speed, df=1000000000)",
        "(a + b + c + d + e + f + g + h)**30",
        "*".join("abcdefghijklmnopqrstuvwxyz"),
    ],
)
def test_a_formula_runs_no_code(data, formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"formula|one number|The size in"):
        fn.FunctionalMixedModel(formula).fit(data)
    assert not list(tmp_path.iterdir())


def test_new_data_need_the_covariates_and_their_levels(model, data):
    with pytest.raises(ValueError, match=r"'sex' has the level 'X'.*\['F', 'M'\]"):
        model.predict({"speed": 1, "sex": "X", "idle": 0})
    with pytest.raises(ValueError, match="no covariate 'speed'"):
        model.transform(data.values)


@pytest.mark.parametrize("n_rare", [1, 2])
def test_a_term_that_too_few_subjects_show_is_named(data, n_rare):
    model = fn.FunctionalMixedModel("speed + rare").fit(
        with_columns(data, rare=data.subjects < n_rare)
    )
    with pytest.warns(fn.DataWarning, match="too few to test 'rare'"):
        assert model.anova().p_value.isna().tolist() == [False, True]
    with pytest.warns(fn.DataWarning, match="band of 'rare'"):
        assert np.isnan(model.coef_band().lower).all(axis=1).tolist() == [False, False, True]


def test_plots_show_each_column_and_colour_by_a_number(model, data):
    axes = fn.plots.coefficient(model, ax=Figure())
    assert [one.get_title() for one in axes] == model.coef_.ids.tolist()
    assert fn.plots.contrast(model.contrast("speed"), ax=Figure()).collections
    for plot, subject in (fn.plots.curves, data), (fn.plots.scores, model):
        bar = plot(subject, groups="speed", ax=Figure()).figure.axes[1]
        assert bar.get_ylabel() == "speed"
        assert bar.get_ylim() == (data.covariates.speed.min(), data.covariates.speed.max())


def test_the_command_line_answers_a_formula(data, tmp_path, capsys):
    table = data.covariates.assign(subject=data.subjects).rename(columns={"idle": "<b>"})
    table.join(pd.DataFrame(data.values, columns=T)).to_csv(tmp_path / "in.csv", index=False)
    options = "--formula", "speed + `<b>`", "--random", "speed", "--quick", "-o", str(tmp_path)
    assert not main(["fit", str(tmp_path / "in.csv"), *options])
    assert "change with speed (p = 0.001). There is no clear effect of" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "anova.csv").term[0] == "speed"
    coefficients = pd.read_csv(tmp_path / "coefficients.csv").query("column == 'speed'")
    assert_allclose(coefficients.estimate, SPEED, atol=0.15)
    assert np.std(pd.read_csv(tmp_path / "reconstructions.csv").values[:, 1:] - data.values) < 0.25
    assert "<b>" not in (tmp_path / "report.html").read_text()
