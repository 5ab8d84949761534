"""Save small models in the current format, with the answers that they give.

Run it once for each release with a new format: `python -m tests.model_files.make_files FOLDER`. The
folders of released versions never change, since they stand for the files that users have. Each file
is compressed with xz, which halves the folder.
"""

import json
import lzma
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pyfnpca as fn
from pyfnpca.core.records import Recordable
from pyfnpca.linear.exchange import from_components, to_components
from tests.model_files.questions import ABOUT_NEW_CURVES, ABOUT_THE_MODEL, Case, answer

T = np.linspace(0, 1, 21)
SUBJECTS, VISITS = np.repeat(list("abcdefghijkl"), 3), np.tile([1, 2, 3], 12)


def bent(t, rng):
    first, second = rng.normal(0, 2, (2, len(t), 1))
    waves = first * np.sin(2 * np.pi * t) + second * np.cos(2 * np.pi * t)
    return waves + second * np.sin(first * t)


def pairs(t, rng):
    values = bent(t, rng)
    return np.dstack([values, values**2 / 2])


def peaks(t, rng):
    centres, heights = rng.uniform(0.3, 0.7, (len(t), 1)), rng.uniform(3, 6, (len(t), 1))
    return heights * np.exp(-((t - centres) ** 2) / 0.03)


def shifted(t, rng):
    phases, heights = rng.uniform(0.3, 0.7, (len(t), 1)), rng.uniform(1, 2, (len(t), 1))
    return heights * np.exp(np.cos(2 * np.pi * (t - phases)))


def unwarped(t, rng):
    return rng.uniform(3, 6, (len(t), 1)) * np.exp(-((t - 0.5) ** 2) / 0.03)


def nested(t, rng):
    subject = rng.normal(0, 2, (2, len(t), 1))[:, np.arange(len(t)) // 3]
    visit = np.arange(len(t))[:, None] % 3
    return bent(t, rng) / 2 + subject[0] + subject[1] * np.sin(np.pi * t) + visit * t


def inputs(shape, n, t=T, *, own_times=0, gaps=0.0, seed=0):
    """The arguments of a `Case`: noisy curves at the times t, or each at so many of its own."""
    rng = np.random.default_rng(seed)
    if own_times:
        t = np.sort([rng.choice(1001, own_times, replace=False) for _ in range(n)]) / 1000
        t[0, 0], t[-1, -1] = 0, 1
    values = shape(np.broadcast_to(t, (n, t.shape[-1])), rng)
    values = (values + rng.normal(0, 0.1, values.shape)).round(3)
    values[rng.uniform(size=values.shape) < gaps] = np.nan
    given = {"values": values, "t": t}
    if shape is nested:
        given |= {"subjects": SUBJECTS[:n].tolist(), "visits": VISITS[:n].tolist()}
    return given


def curves(shape, n=30, *arguments, **options):
    return Case(**inputs(shape, n, *arguments, **options)).data


def covariates(n):
    return {"age": (40 + 10 * np.cos(range(n))).round().tolist(), "arm": (list("xy") * n)[:n]}


def linear_models():
    grid, splines = curves(bent), fn.BSplineBasis((0, 1), 8)
    sparse, few = curves(bent, 40, own_times=5), curves(bent, 12)
    gross, some_gaps = grid.values.copy(), grid.values.copy()
    gross[3, 7], some_gaps[:4, 12:], some_gaps[4] = 500, np.nan, np.nan
    days, stamps = pd.to_datetime(T, unit="D"), pd.date_range("2024", periods=30, tz="Asia/Tokyo")
    harmonic = fn.Operator.harmonic_acceleration(1)
    models = {
        "": fn.FPCA().fit(grid),
        "-gross": fn.FPCA().fit(fn.Observations(gross, T)),
        "-dated": fn.FPCA().fit(
            fn.Observations(grid.values, days, stamps, subjects=SUBJECTS[:30], visits=VISITS[:30])
        ),
        "-frame": fn.FPCA(0.99).fit(pd.DataFrame(few.values, list("ABCDEFGHIJKL"), T)),
        "-rotated": fn.FPCA(3, rotation="varimax").fit(grid),
        "-uncentred": fn.FPCA(center=False, screen=False).fit(few),
        "-derivative": fn.FPCA(deriv=1).fit(grid),
        "-given": fn.FPCA(basis=splines, lam=0.01).fit(grid),
        "-fourier": fn.FPCA(
            basis=fn.FourierBasis((0, 1), 7),
            lam=1e-6,
            penalty=harmonic,
            harmonic_basis=splines,
            harmonic_lam=1e-4,
        ).fit(few),
        "-ridge": fn.FPCA(
            basis=fn.PolygonalBasis(T[::4]), lam=0.1, penalty=fn.PenaltyMatrix(np.eye(6))
        ).fit(few),
        "-power": fn.FPCA(
            basis=fn.PowerBasis((0, 1), [0, 1, 2.5, 4]),
            lam=0,
            harmonic_basis=fn.MonomialBasis((0, 1), 4),
        ).fit(few),
        "-exponential": fn.FPCA(
            1,
            basis=fn.ExponentialBasis((0, 1), [-2, 0, 2]),
            lam=0,
            harmonic_basis=fn.ConstantBasis((0, 1)),
        ).fit(few),
        "-functions": fn.FPCA().fit(fn.smooth(grid, splines, 1e-4).curves),
        "-imported": from_components(to_components(fn.FPCA().fit(few))),
        "-partial": fn.FPCA().partial_fit(grid[:20]).partial_fit(grid[20:]),
        "-wider": fn.FPCA().fit(fn.Observations(few.values, T, domain=(-0.5, 1.5))),
        "-some-gaps": fn.FPCA().fit(fn.Observations(some_gaps, T)),
        "-gaps": fn.FPCA().fit(curves(bent, gaps=0.3)),
        "-own-times": fn.FPCA().fit(curves(bent, 20, own_times=80)),
        "-sparse": fn.FPCA().fit(sparse),
        "-sparse-given": fn.FPCA(basis=splines, lam=0.001).fit(sparse),
    }
    yield from ((f"FPCA{name}", model, bent) for name, model in models.items())
    assert len(models["-gross"].set_aside_) == 1
    both = fn.Observations(curves(pairs, 15).values, T, variables=["a", "b"])
    scaled = {"variable_weights": "variance"}
    yield "FPCA-variables", fn.FPCA(**scaled).fit(both), pairs
    yield "FPCA-variables-sparse", fn.FPCA(**scaled).fit(curves(pairs, own_times=6)), pairs


def neural_models():
    def fit(data, **settings):
        return fn.NonlinearFPCA(hidden_units=4, **settings).fit(data)

    free = fit(curves(peaks, 40))
    tethered = fit(curves(pairs, 60), basis=fn.BSplineBasis((0, 1), 9), variable_weights="variance")
    sparse, flat = fit(curves(peaks, 80, own_times=8)), fit(curves(bent, 10))
    assert [model.is_linear_ for model in (free, tethered, sparse, flat)] == [0, 0, 0, 1]
    assert free.verdict_ != tethered.verdict_, "The files must hold both kinds of surface."
    yield "NonlinearFPCA", free, peaks
    yield "NonlinearFPCA-variables", tethered, pairs
    yield "NonlinearFPCA-sparse", sparse, peaks
    yield "NonlinearFPCA-flat", flat, bent
    network = fn.NFunNN(n_splines=5, encoder_units=4, decoder_units=4, epochs=50)
    yield "NFunNN", network.fit(curves(bent)), bent


def other_models():
    complete = fn.MultilevelFPCA().fit(curves(nested, 36))
    yield "MultilevelFPCA", complete, nested
    yield "FPCA-level", complete.between_, nested
    visits = fn.MultilevelFPCA(visit_means=True).fit(curves(nested, 36))
    yield "MultilevelFPCA-visits", visits, nested
    yield "MultilevelFPCA-sparse", fn.MultilevelFPCA().fit(curves(nested, 36, own_times=6)), nested
    elastic = fn.ElasticFPCA(1, 1).fit(curves(peaks, 8))
    yield "ElasticFPCA", elastic, peaks
    periodic = fn.ElasticFPCA(1, 1, periodic=True).fit(curves(shifted, 8))
    yield "ElasticFPCA-periodic", periodic, shifted
    yield "ElasticFPCA-no-timing", fn.ElasticFPCA(1, 1).fit(curves(unwarped, 8)), unwarped
    data, known = curves(bent), pd.DataFrame(covariates(30))
    y = data.values[:, 5] + np.sin(range(30))
    yield "FunctionalRegression", fn.FunctionalRegression().fit(data, y, known), bent
    binomial = fn.FunctionalRegression(2, basis=fn.FourierBasis((0, 1), 3))
    binomial.fit(data, np.where(y > 0, "yes", "no"))
    yield "FunctionalRegression-binomial", binomial, bent


def recorded(model, given, questions):
    """The inputs, and the answers to those of the questions that apply to this model."""
    answers = {}
    for name in questions:
        try:
            result = answer(name, model, Case(**given))
        except AttributeError:
            continue
        except ValueError as error:
            print(f"  refuses {name}: {error}")
            continue
        if result.size and result.dtype != object:
            answers[name] = result.round(9) if result.dtype.kind == "f" else result
    return given | answers


def save(model, shape, path, **options):
    model.save(path, **options)
    model = fn.load(path)
    complete, *others = (
        inputs(shape, 2, seed=1, **sampling)
        for sampling in ({}, {"gaps": 0.3}, {"own_times": 5}, {"own_times": 32})
    )
    others[0]["values"][0, 14:] = np.nan
    if len(getattr(model, "covariate_coef_", ())):
        complete, *others = (given | {"covariates": covariates(2)} for given in (complete, *others))
    cases = [recorded(model, complete, ABOUT_THE_MODEL | ABOUT_NEW_CURVES)]
    cases += [recorded(model, given, ABOUT_NEW_CURVES) for given in others]
    text = json.dumps(cases, default=lambda array: array.tolist(), separators=(",", ":"))
    path.with_suffix(".json").write_text(text + "\n")


# Between them, these hold every form of training data.
WITH_CURVES = (
    *("FPCA-dated", "FPCA-gross", "FPCA-derivative", "FPCA-functions", "FPCA-partial"),
    *("FPCA-sparse-given", "NonlinearFPCA", "MultilevelFPCA-visits", "ElasticFPCA"),
)


def main(folder):
    folder.mkdir()
    kinds = set()
    for name, model, shape in (*linear_models(), *neural_models(), *other_models()):
        print(name)
        path = folder / f"{name}.npz"
        save(model, shape, path, **({"include_curves": True} if name in WITH_CURVES else {}))
        with np.load(path) as entries:
            kinds |= set(re.findall(r'"kind": "(\w+)"', entries["header"].tobytes().decode()))
        for file in path, path.with_suffix(".json"):
            Path(f"{file}.xz").write_bytes(lzma.compress(file.read_bytes()))
            file.unlink()
    missing = {kind for kind in Recordable._classes if "." not in kind} - kinds
    assert not missing, f"No file holds a record of these kinds: {missing}"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
