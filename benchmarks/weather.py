"""`NonlinearFPCA` against linear FPCA on fda's 35 Canadian temperature curves. It needs R."""

import numpy as np
from sklearn.model_selection import KFold

import pyfnpca as fn
import r_bridge

N_REPEATS = 10


def ratio(weather, count, seed):
    """Of the RMSEs on hidden points, over five folds."""
    errors = np.zeros(2)
    for train, test in KFold(5, shuffle=True, random_state=seed).split(weather.values):
        model = fn.NonlinearFPCA(count).fit(weather[train])
        errors += model.score(weather[test]), model.linear_.score(weather[test])
    return np.sqrt(errors[0] / errors[1])


if __name__ == "__main__":
    weather = r_bridge.load_dataset("CanadianWeather")
    for count in 1, 2, 3:
        ratios = [ratio(weather, count, 100 + seed) for seed in range(N_REPEATS)]
        print(f"K={count}: {np.mean(ratios):.3f}, from {min(ratios):.2f} to {max(ratios):.2f}")
