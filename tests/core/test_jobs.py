import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import pyfnpca as fn


def threads():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def test_a_fit_has_one_thread_and_restores_the_callers():
    seen = []

    class Watched(fn.NonlinearFPCA):
        def _fit(self, training):
            seen.extend([*threads().values(), torch.get_num_threads()])
            return super()._fit(training)

    with threadpool_limits(2):
        before = threads(), torch.get_num_threads()
        Watched(1).fit(fn.brownian_bridge(20, n_points=15))
        with pytest.raises(ValueError, match="n_components"):
            fn.FPCA(-1).fit(np.eye(5))
        assert (threads(), torch.get_num_threads()) == before
    assert set(before[0].values()) == {2}
    assert set(seen) == {1}


def test_n_jobs_changes_no_result():
    data = fn.brownian_bridge(30, n_points=15)
    assert fn.compare(data, 1, n_jobs=2).equals(fn.compare(data, 1))


def test_a_bad_n_jobs_is_named():
    with pytest.raises(ValueError, match="n_jobs"):
        fn.compare(fn.brownian_bridge(30, n_points=15), 1, n_jobs=0)
