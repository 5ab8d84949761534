import pytest

from r_bridge import load_dataset

pytestmark = pytest.mark.usefixtures("r")


@pytest.mark.parametrize(
    ("arguments", "shape", "last_id", "first_value", "domain"),
    [
        (["CanadianWeather"], (35, 365), "Resolute", -3.6, (0, 365)),
        (["canadianweather", "precipitation"], (35, 365), "Resolute", 5.2, (0, 365)),
        (["CanadianWeather", ["Prec", "Temp"]], (35, 365, 2), "Resolute", 5.2, (0, 365)),
        (["growth"], (93, 31), "girl54", 81.3, (1, 18)),
        (["gait"], (39, 20, 2), "boy39", 37, (0, 1)),
        (["gait", "knee"], (39, 20), "boy39", 10, (0, 1)),
    ],
)
def test_data_sets(arguments, shape, last_id, first_value, domain):
    data = load_dataset(*arguments)
    assert (data.shape, data.ids[-1], data.domain) == (shape, last_id, domain)
    assert data.values.flat[0] == first_value


def test_unknown_names_list_the_choices():
    with pytest.raises(ValueError, match="CanadianWeather"):
        load_dataset("iris")
    with pytest.raises(ValueError, match="Hip Angle"):
        load_dataset("gait", "ankle")
