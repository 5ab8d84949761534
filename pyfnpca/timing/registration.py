"""`register`: curves aligned in time, with their warps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..basis.families import FourierBasis
from ..core.arrays import finite_array, whole_number
from ..core.errors import InputError, Term
from ..core.jobs import one_thread
from ..core.limits import MAX_DERIVATIVE
from ..core.summary import Summarised, Summary
from ..core.warning import DataWarning, warn
from ..data.curves import Curves
from ..data.inputs import Data
from ..data.observations import Observations
from ..data.pieces import Pieces, as_pieces
from ..data.schema import Schema, observed
from ..estimator.preparation import split_off
from ..estimator.screening import Screen
from ..smoothing.smooth import smooth
from .aligner import TemplateAligner, is_periodic, require_dense
from .derivatives import DerivativeSmoothing
from .landmarks import LandmarkAligner, unit_landmarks
from .series import point_counts
from .warps import WARP_TIMES, composed, composition_basis, timing_share

# One curve needs this many points to say anything of its level, its height and its time.
_MIN_OWN_POINTS = 4


@dataclass(frozen=True)
class Method:
    """All that aligning new curves needs."""

    schema: Schema
    aligner: TemplateAligner | LandmarkAligner
    smoothing: DerivativeSmoothing | None = None

    def apply(self, data: Any, landmarks: Any, template: Curves) -> "Registration":
        data, aligner = _screened(self.schema, data), self.aligner
        if (landmarks is None) == isinstance(aligner, LandmarkAligner):
            raise InputError(
                "Give new curves ", Term("landmarks"), " if the first ones had them, and only then."
            )
        _require_points(data)
        if isinstance(aligner, LandmarkAligner):
            assert self.smoothing is not None
            warps = aligner.warps(unit_landmarks(landmarks, data, aligner.periodic), data.domain)
            return _result(self.smoothing.curves(data), warps, self, template)
        curves, shown = _prepared(data, self.smoothing)
        parameters, found = aligner.locate(shown)
        return _result(curves or found, aligner.warps(parameters), self, template)


@dataclass(frozen=True, repr=False)
class Registration(Summarised):
    """The result of `register`.

    Attributes:
        curves: The smooth curves, each on its own clock.
        warps: `Curves` that give each curve's own time at a time of the template, so that
            `warps(t)` is n x len(t). Those of periodic curves are shifts, and run past the domain.
        aligned: The curves on the template's clock: `curves` at the times `warps`.
        template: The given one, or the mean of the aligned curves that it was learnt from.
        timing_share: The share of the curves' variance that is timing (Kneip and Ramsay 2008). It
            is that of the derivative, if one was aligned.
        has_timing: False if the data gave no evidence of timing. Every warp is then the identity.
        periodic: Whether the warps are shifts.
    """

    curves: Curves
    warps: Curves
    _method: Method
    _template: Curves | None = None

    @property
    def periodic(self) -> bool:
        return self._method.aligner.periodic

    @property
    def has_timing(self) -> bool:
        return getattr(self._method.aligner, "has_timing", True)

    @cached_property
    def aligned(self) -> Curves:
        return self.apply(self.curves)

    @property
    def template(self) -> Curves:
        return self._template or self.aligned.mean().with_ids(["template"])

    @cached_property
    def timing_share(self) -> float:
        if not self.has_timing:
            return 0.0
        deriv = self._method.smoothing.deriv if self._method.smoothing else 0
        curves = self.curves.derivative(deriv) if deriv else self.curves
        return timing_share(curves, self.apply(curves) if deriv else self.aligned, self.warps)

    def apply(self, curves: Curves) -> Curves:
        """Other curves of the same subjects, such as derivatives, aligned by these warps."""
        if not isinstance(curves, Curves):
            raise TypeError("Pass Curves, such as `smooth(data).curves`.")
        if len(curves) != len(self.warps) or not np.allclose(curves.domain, self.warps.domain):
            raise ValueError(
                f"The warps are for {len(self.warps)} curves on {self.warps.domain}, not for "
                f"{len(curves)} on {curves.domain}. `transform` aligns new curves."
            )
        if not self.has_timing:
            return curves
        return composed(
            curves, self.warps, composition_basis(curves.basis, self.periodic), self.periodic
        )

    @one_thread()
    def transform(self, data: Any, landmarks: Any = None) -> "Registration":
        """The registration of new curves to the same template, with landmarks if it has them.

        Curves without timing say nothing of how far warps go. The new ones then decide that.
        """
        method = self._method
        if self.has_timing or landmarks is not None:
            return method.apply(data, landmarks, self.template)
        _require_points(data := _screened(method.schema, data))
        return _learnt(data, method.schema, method.smoothing, self.periodic, self.template)

    def summary(self) -> Summary:
        """How much is timing, and which curves are earliest and latest."""
        t = np.linspace(*self.warps.domain, len(WARP_TIMES))
        delays = pd.DataFrame({"mean delay": (self.warps(t) - t).mean(axis=1)}, self.curves.ids)
        delays = delays.rename_axis("id").sort_values("mean delay")[: len(delays) * self.has_timing]
        return Summary.of(
            f"Registration of {len(self.curves):,} curves",
            [on_timing(self.has_timing, self.timing_share)],
            {"Earliest": delays[:3], "Latest": delays[::-1][:3]},
        )


def on_timing(has_timing: bool, share: float) -> str:
    if not has_timing:
        return "The curves show no differences in timing, so every warp is the identity."
    return f"Timing is {share:.0%} of the variance, and amplitude the rest."


def _screened(schema: Schema, X: Any) -> Data:
    data, set_aside = split_off(schema, as_pieces(X, schema.checked).draw(np.inf).data)
    for sentence in set_aside.sentences():
        warn(DataWarning(sentence))
    return data


def _prepared(data: Data, smoothing: DerivativeSmoothing | None) -> tuple[Curves | None, Data]:
    """The curves, if they are smoothed first, and what their warps are found from."""
    if smoothing is None:
        return None, data
    curves = smoothing.curves(data)
    return curves, smoothing.derivatives(curves, data)


def _result(
    curves: Curves, warps: Curves, method: Method, template: Curves | None = None
) -> Registration:
    return Registration(
        curves, warps.with_labels(replace(curves.labels, variables=None)), method, template
    )


def _require_points(data: Data) -> None:
    if isinstance(data, Observations) and (counts := point_counts(data)).min() < _MIN_OWN_POINTS:
        raise InputError(
            f"{np.sum(counts < _MIN_OWN_POINTS)} curve(s) are too sparse to register, with fewer "
            f"than {_MIN_OWN_POINTS} points: curve {data.labels.name(int(counts.argmin()))} has "
            f"{counts.min()}. Leave them out, or use ",
            Term("FPCA"),
            ", which takes sparse curves as they are.",
        )


@one_thread()
def register(
    data: Any,
    deriv: int = 0,
    landmarks: Any = None,
    *,
    template: Any = None,
    periodic: bool | None = None,
    screen: bool = True,
) -> Registration:
    """Align curves in time, to a template that is given or learnt from them.

    Warps are smooth and strictly increasing, and to a learnt template they are the identity on
    average. The data decide how far they go. Several variables share one warp, and curves may have
    gaps or times of their own.

    Args:
        data: `Observations`, `Curves`, a matrix with one row a curve, or a wide DataFrame.
        deriv: The derivative whose features are aligned. The result still holds the curves.
        landmarks: One row for each curve, with the times of the same features. They alone then
            decide the warps, and each goes to its mean time.
        template: One curve to align them to, in any form that `data` takes. Plain values lie at
            the times of `data`.
        periodic: Whether the domain is one period, and each curve is only shifted round it.
            Unless given, that holds for `Curves` in a Fourier basis.
        screen: Whether to leave gross values out, as the estimators do. A warning names them.

    Examples:
        >>> t, peaks = np.linspace(0, 1, 51), np.linspace(0.4, 0.6, 5)
        >>> result = register(np.exp(-100 * (t - peaks[:, None]) ** 2))
        >>> result.warps(0.5).round(2).ravel()
        array([0.4 , 0.45, 0.5 , 0.55, 0.6 ])
    """
    deriv = whole_number(deriv, "deriv", 0, MAX_DERIVATIVE)
    schema, data = Schema.of(data.draw(np.inf).data if isinstance(data, Pieces) else data)
    data = schema.checked(data)
    periodic = is_periodic(periodic, data)
    (observed(data[:2]) if isinstance(data, Curves) else data).require_curves(
        2 if template is None else 1
    )
    if screen and isinstance(data, Observations) and (step := Screen.of(data)):
        schema = replace(schema, steps=(step,))
    data = _screened(schema, data)
    if landmarks is None:
        require_dense(data)
    _require_points(data)
    if landmarks is not None:
        if template is not None:
            raise InputError("Give ", Term("landmarks"), " or a ", Term("template"), ", not both.")
        unit = unit_landmarks(landmarks, data, periodic)
        marked = LandmarkAligner.fit(unit, periodic)
        smoother = DerivativeSmoothing.choose(data, deriv, periodic)
        warps = marked.warps(unit, data.domain)
        return _result(smoother.curves(data), warps, Method(schema, marked, smoother))
    smoothing = DerivativeSmoothing.choose(data, deriv, periodic) if deriv else None
    given = None if template is None else _one_curve(template, schema, periodic)
    return _learnt(data, schema, smoothing, periodic, given)


def _learnt(
    data: Data,
    schema: Schema,
    smoothing: DerivativeSmoothing | None,
    periodic: bool,
    given: Curves | None,
) -> Registration:
    curves, shown = _prepared(data, smoothing)
    target = given.derivative(smoothing.deriv) if given is not None and smoothing else given
    aligner = TemplateAligner.fit(shown, periodic, target)
    parameters, found = aligner.locate(shown)
    if given is None:
        aligner = aligner.centred(parameters)
    method = Method(schema, aligner, smoothing)
    return _result(curves or found, aligner.warps(parameters), method, given)


def _one_curve(template: Any, schema: Schema, periodic: bool) -> Curves:
    if not isinstance(template, Data | pd.DataFrame):
        values = finite_array(template, "template")
        template = values[None] if values.ndim == 1 + len(schema.variable_shape) else values
    curve = schema.checked(template)
    if len(curve) != 1:
        advice = "Choose one, or align to several with `register(several).transform(data)`."
        raise InputError(Term("template"), f" holds {len(curve)} curves. {advice}")
    if isinstance(curve, Observations):
        _require_points(curve)
        basis = (
            FourierBasis(curve.domain, min(len(curve.points().t) - 2, 200)) if periodic else None
        )
        curve = smooth(curve, basis).curves
    return curve.with_ids(["template"])
