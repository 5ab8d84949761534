import pandas as pd
import pytest

from pyfnpca.data.labels import Labels
from pyfnpca.data.matching import aligned


def matched(values, index, ids=None, subjects=None):
    labels = Labels.of((4, 1), ids, None, subjects=subjects)
    return "".join(aligned(pd.Series(list(values), index), labels, "groups").iloc[:, 0])


@pytest.mark.parametrize(
    "case",
    [
        ("dcbax", list("srqpt"), list("pqrs")),
        ("dcba", [4, 3, 2, 1], ["1", "2", "3", "4"]),
        ("dcba", pd.MultiIndex.from_product([[8, 7], [2, 1]]), ["7/1", "7/2", "8/1", "8/2"]),
        # Row numbers, which are not these ids or subjects.
        ("abcd", None, [1, 2, 3, 4]),
        ("abcd", None, list("pqrs"), [0, 0, 1, 1]),
        ("abcd", [1, 5, 6, 9]),
        ("abcd", [7, 7, 8, 8], None, [7, 7, 8, 8]),
    ],
)
def test_an_index_counts_where_it_holds_the_ids(case):
    assert matched(*case) == "abcd"


def test_a_subjects_entry_goes_to_all_its_curves():
    assert matched("ba", [1, 0], subjects=[0, 0, 1, 0]) == "aaba"
    assert matched("baaa", list("qppp"), subjects=list("ppqp")) == "aaba"
    with pytest.raises(ValueError, match="several different rows"):
        matched("bxaa", list("qppp"), subjects=list("ppqp"))


def test_an_id_that_is_missing_is_named():
    with pytest.raises(ValueError, match="no single entry for 's'"):
        matched("abcd", list("pqrt"), list("pqrs"))
