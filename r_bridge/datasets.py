"""The data sets that come with R's fda."""

from collections.abc import Sequence

from pyfnpca import Observations

from .session import call, plain

_DEFAULT_VARIABLES: dict[str, str | list[str]] = {
    "CanadianWeather": "Temperature.C",
    "growth": "height",
    "gait": ["Hip Angle", "Knee Angle"],
}


def load_dataset(name: str, variable: str | Sequence[str] | None = None) -> Observations:
    """Read "CanadianWeather", "growth" or "gait" from R, with the subjects' names.

    The weather stations have the covariates `region`, `latitude` and `longitude`.

    Args:
        name: The data set.
        variable: One name for n x T values, or a list for n x T x p. Letter case is ignored, and
            the start of a name is enough. CanadianWeather has "Temperature.C" (the default),
            "Precipitation.mm" and "log10precip". gait has "Hip Angle" and "Knee Angle", and gives
            both by default. growth has "height", of 39 boys and then 54 girls.
    """
    name = _match(name, list(_DEFAULT_VARIABLES), "data set")
    record = plain(call("dataset_record", name))
    available = record["variables"]
    wanted = _DEFAULT_VARIABLES[name] if variable is None else variable
    names = [wanted] if isinstance(wanted, str) else wanted
    variables = [_match(each, available, f"variable of {name}") for each in names]
    columns = [available.index(each) for each in variables]
    values = record["values"][:, :, columns[0] if isinstance(wanted, str) else columns]
    known = record["t"], record["ids"], record["domain"], variables
    return Observations(values.copy(), *known, covariates=record.get("covariates"))


def _match(wanted: str, names: list[str], what: str) -> str:
    matches = [name for name in names if name.lower().startswith(str(wanted).lower())]
    if len(matches) != 1:
        raise ValueError(f"{wanted!r} names no single {what}. Choose from {names}.")
    return matches[0]
