"""Save one small model of each kind in the current format, with the results that it gives.

Run it once for each new format version: `python tests/model_files/make_files.py`. The folders of
released versions never change, since they stand for the files that users have.
"""

import json
from pathlib import Path

import numpy as np

import pyfnpca as fn
from pyfnpca.values.archive import FORMAT_VERSION


def main():
    folder = Path(__file__).parent / f"version{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    dense = fn.simulate_case(4, 150, n_points=15).observations
    sparse = fn.simulate_case(1, 60, n_points=5, irregular=True).observations
    models = {
        "FPCA": fn.FPCA().fit(dense[:30]),
        "FPCA-sparse": fn.FPCA().fit(sparse),
        "NonlinearFPCA": fn.NonlinearFPCA().fit(dense),
        "NFunNN": fn.NFunNN(n_splines=5, encoder_units=4, decoder_units=4, epochs=50).fit(
            dense[:30]
        ),
    }
    assert not models["NonlinearFPCA"].is_linear_, "The file must hold a trained network."
    new = fn.simulate_case(4, 3, n_points=15, random_state=1).observations
    inputs = {"whole": (new.values, new.t), "partial": (new.values[:, 2:9], new.t[2:9])}
    for name, model in models.items():
        model.save(folder / f"{name}.npz")
        cases = []
        for values, t in inputs.values():
            scores = model.transform(fn.Observations(values, t))
            case = {"values": values, "t": t, "scores": scores}
            cases.append({**case, "curves": model.inverse_transform(scores, t)})
        (folder / f"{name}.json").write_text(json.dumps(cases, default=np.ndarray.tolist) + "\n")


if __name__ == "__main__":
    main()
