"""Sizes past which input is refused before anything is allocated (docs/limits.md)."""

MAX_BASIS_SIZE = 4_000
MAX_SPARSE_BASIS_SIZE = 500
MAX_STACKED_SIZE = 8_000  # basis functions times variables
MAX_DESIGN_SIZE = 100_000_000  # basis functions times points a curve
MAX_RESAMPLES = 100_000
MAX_DRAWS = 1_000_000
MAX_POINTS_A_CURVE = 100_000
MAX_GROUPS = 20
MAX_VISIT_KINDS = 50
MAX_COVARIATES = 200
MAX_FORMULA_LENGTH = 5_000
MAX_LEVEL_COMPONENTS = 50
MAX_SPLINE_ORDER = 20
MAX_NONLINEAR_COMPONENTS = 20
MAX_WEIGHTS = 1_000_000
MAX_DERIVATIVE = 4
# Fourth powers of the values, as in the variance of a variance, must stay within a float's range.
MAX_MAGNITUDE = 1e60


def check_magnitude(largest: float) -> None:
    if largest and not 1 / MAX_MAGNITUDE <= largest <= MAX_MAGNITUDE:
        raise ValueError(
            f"The values reach {largest:.3g} in size, outside the limits of {1 / MAX_MAGNITUDE:g} "
            f"and {MAX_MAGNITUDE:g}. Correct them, or change their unit."
        )
