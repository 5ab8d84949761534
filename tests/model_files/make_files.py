"""Save small models in the current format, with the results that they give.

Run it once for each release with a new format: `python tests/model_files/make_files.py FOLDER`. The
folders of released versions never change, since they stand for the files that users have.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pyfnpca as fn


def answers(model, values, t):
    scores = model.transform(fn.Observations(values, t))
    return {
        "scores": scores,
        "curves": model.inverse_transform(scores, t),
        "modes": model.modes(1)(t),
        "explained": model.variance_explained_,
    }


def models():
    dense = fn.simulate_case(4, 150, n_points=15).observations
    sparse = fn.simulate_case(1, 60, n_points=5, irregular=True).observations
    both = np.dstack([dense.values, dense.values**2])[:30]
    days = pd.to_datetime(dense.t, unit="D")
    smoothing = {"basis": fn.BSplineBasis((0, 1), 8), "lam": 0.01}
    network = fn.NonlinearFPCA().fit(dense)
    assert not network.is_linear_, "The file must hold a trained network."
    return {
        "FPCA": fn.FPCA().fit(dense[:30]),
        "FPCA-sparse": fn.FPCA().fit(sparse),
        "FPCA-dated": fn.FPCA(variable_weights="variance", rotation="varimax").fit(
            fn.Observations(both, days, variables=["a", "b"])
        ),
        "FPCA-partial": fn.FPCA(**smoothing).partial_fit(dense[:30]).partial_fit(dense[30:35]),
        "NonlinearFPCA": network,
        "NonlinearFPCA-flat": fn.NonlinearFPCA().fit(dense[:10]),
        "NFunNN": fn.NFunNN(n_splines=5, encoder_units=4, decoder_units=4, epochs=50).fit(
            dense[:30]
        ),
    }


def main(folder):
    new = fn.simulate_case(4, 3, n_points=15, random_state=1).observations
    for name, model in models().items():
        model.save(folder / f"{name}.npz", include_curves=model.dated_)
        values = np.dstack([new.values, new.values**2]) if model.variable_shape_ else new.values
        inputs = (values, new.t), (values[:, 2:9], new.t[2:9])
        cases = [{"values": v, "t": t, **answers(model, v, t)} for v, t in inputs]
        (folder / f"{name}.json").write_text(json.dumps(cases, default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
