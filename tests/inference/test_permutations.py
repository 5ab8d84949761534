from itertools import permutations as orderings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pyfnpca.inference.permutations import permutations
from pyfnpca.inference.testing import largest_peak_and_mass, peaks_and_masses


@settings(max_examples=25)
@given(st.lists(st.sets(st.integers(0, 2), min_size=1, max_size=2), min_size=2, max_size=4))
def test_small_designs_get_each_way_to_fall_into_groups_once(members):
    cells = [(subject, group) for subject, own in enumerate(members) for group in sorted(own)]
    subjects, groups = np.transpose(cells)
    orders = np.vstack(list(permutations(subjects, groups, 19, 7, np.random.default_rng(0))))

    def kinds(labels):
        return sorted(sorted(np.array(labels)[subjects == s]) for s in range(len(members)))

    expected = {each for each in set(orderings(groups)) if kinds(each) == kinds(groups)}
    assert sorted(map(tuple, groups[np.argsort(orders)])) == sorted(expected)


def test_a_cluster_is_a_run_on_one_side():
    t = np.array([0.5, 2, 3, -4, -1.5, 0, 2])[:, None]
    assert peaks_and_masses(t)[:, 0, 1].tolist() == [0, 3, 3, 3.5, 3.5, 0, 1]
    assert largest_peak_and_mass(t).tolist() == [4, 3.5]
