"""The usual names of a table's columns."""

import re

# In order of preference, and spelt as `key` leaves them.
SUBJECT_NAMES = (
    "subject",
    "subjectid",
    "subj",
    "patient",
    "patientid",
    "participant",
    "participantid",
)
ID_NAMES = (
    "id",
    "ids",
    *SUBJECT_NAMES,
    "curve",
    "curveid",
    "sample",
    "sampleid",
    "station",
    "individual",
    "name",
)
TIME_NAMES = (
    *("t", "time", "times", "argvals", "timestamp", "datetime", "date", "day", "days", "week"),
    *("weeks", "month", "months", "year", "years", "hour", "hours", "age", "wavelength"),
)
# Curves also run along these, but a long table is not taken for one by such a name alone.
AXIS_NAMES = (
    *TIME_NAMES,
    *("wl", "nm", "lambda", "wavelengths", "wavenumber", "cm", "frequency", "freq", "hz"),
    *("min", "minute", "minutes", "sec", "seconds", "ms", "frame", "percent", "maturity"),
)
REPEAT_NAMES = ("repeat", "visit", "trial", "session", "occasion", "scan", "run", "cycle", "stride")
REPLICATE_NAMES = ("replicate", "rep", "duplicate", "aliquot", "reading")
VARIABLE_NAMES = ("variable",)


def key(name: str) -> str:
    """A column name without its case, punctuation, or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())
