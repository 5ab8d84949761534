"""What happens to data before any model sees them: screening, derivatives and empty curves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..core.arrays import Mask, whole_number
from ..core.errors import InputError, Term
from ..core.limits import MAX_DERIVATIVE, check_magnitude
from ..data.inputs import Data
from ..data.labels import Labels
from ..data.observations import Observations
from ..data.pieces import Pieces, Sample
from ..data.schema import Schema, observed
from ..model.families import FAMILIES, Family
from .contract import SAMPLE_BOUNDS, Fit, Training, is_empty
from .derivatives import Differentiation
from .screening import Screen, SetAside


@dataclass(frozen=True)
class Prepared:
    """The curves for the model, and what was taken out of the user's."""

    training: Training
    labels: Labels  # of all the curves
    is_measured: Mask
    set_aside: SetAside

    @classmethod
    def of(cls, raw: Training) -> Self:
        schema, sample, settings = raw.schema, raw.sample, raw.settings
        order = whole_number(settings.get("deriv", 0), "deriv", 0, MAX_DERIVATIVE)
        if (wanted := settings.get("screen", True)) not in (True, False):
            raise InputError(
                Term("screen"), " must be ", Term("True or False"), f", not {wanted!r}."
            )
        family = _family(raw, order)
        wanted = wanted and not family.has_link  # whose tails are its own
        if "family" in settings:
            settings = settings | {"family": family.kind}
        screen = (
            Screen.of(sample.data) if wanted and isinstance(sample.data, Observations) else None
        )

        def survey(piece: Data) -> tuple[Labels, Mask, SetAside]:
            piece = family(piece) if family.has_link else piece
            piece, found = screen.split(piece) if screen else (piece, SetAside.none(piece.labels))
            return piece.labels, ~is_empty(piece), found

        pieces = raw.pieces.converted(schema.checked)
        labels, has_values, found = zip(*pieces.map(survey), strict=True)
        is_measured, set_aside = np.concatenate(has_values), SetAside.joined(found)
        if screen and len(set_aside.t):
            pieces = pieces.then(lambda piece: screen.split(piece)[0])
        if not is_measured.any():
            raise ValueError("No curve has a value. Check that the data were read as numbers.")
        if not is_measured.all():
            pieces = without_empty(pieces)
        if len(set_aside.t) or not is_measured.all():
            sample = pieces.draw(*SAMPLE_BOUNDS)
        _check(sample)

        steps: list[Any] = [screen] if screen else [family] * family.has_link
        unseen, measured = raw.unseen, pieces if order else None
        if order:
            # `partial_fit` comes back with derivatives, and keeps the way that gave them.
            earlier = [step for step in schema.steps if isinstance(step, Differentiation)]
            step = earlier[0] if earlier else Differentiation.of(pieces, sample, order, settings)
            steps = list(schema.steps) if earlier else [*steps, step]
            pieces, unseen = pieces.then(step), step.unseen
            sample = replace(sample, data=step(sample.data))
        schema = replace(schema, steps=tuple(steps), labels=sample.data.labels[:0])
        training = Training(schema, pieces, sample, settings, unseen, measured)
        return cls(training, Labels.joined(labels), is_measured, set_aside)

    def restore(self, fit: Fit) -> Fit:
        """A fit to `training`, with a row of NaN for each curve that had no value."""
        schema, effects = self.training.schema, fit.decomposition.effects
        # The model of the measurements themselves judges the suspect values of later curves.
        first = next((x for x in schema.steps if isinstance(x, Differentiation)), fit.decomposition)
        steps = [
            replace(step, process=first.representation.process)
            if isinstance(step, Screen)
            else step
            for step in schema.steps
        ]
        schema = replace(schema, steps=(*steps, *([] if effects is None else [effects])))
        fit = replace(fit, schema=schema, set_aside=self.set_aside)
        rows, n_curves = np.flatnonzero(self.is_measured), len(self.is_measured)
        if len(rows) == n_curves or len(rows) != len(fit.scores):
            return fit
        scores = np.full((n_curves, fit.n_components), np.nan)
        scores[rows] = fit.scores
        sample = fit.sample and Sample(fit.sample.data, rows[fit.sample.rows], n_curves)
        return replace(fit, labels=self.labels, scores=scores, n_curves=n_curves, sample=sample)


def _family(raw: Training, deriv: int) -> Family:
    """Curves of only 0 and 1 are binomial, unless the settings ask for least squares."""
    name, settings = raw.settings.get("family", "gaussian"), raw.settings
    if not isinstance(name, str) or name not in ("auto", *FAMILIES):
        raise InputError(Term("family"), f" must be one of {('auto', *FAMILIES)}, not {name!r}.")
    usual = {"lam": "auto", "center": True, "harmonic_lam": 0, "harmonic_basis": None}
    against = ["deriv"] * bool(deriv) + [x for x in usual if settings.get(x, usual[x]) != usual[x]]
    if name == "auto":
        binomial, pieces = FAMILIES["binomial"], raw.pieces.converted(raw.schema.checked)
        is_binary = binomial.takes_all(raw.sample.data) and all(pieces.map(binomial.takes_all))
        name = "binomial" if is_binary and not against else "gaussian"
    if FAMILIES[name].has_link and against:
        raise InputError(Term(against[0]), f" does not apply to the {name} family. Leave it out.")
    if raw.sample.data.labels.effects is not None and not FAMILIES[name].has_link:
        raise InputError(
            "These curves were adjusted on a link's scale. Give this model the same ",
            Term("family"),
            ".",
        )
    return FAMILIES[name]


def split_off(schema: Schema, data: Data) -> tuple[Data, SetAside]:
    """`schema.prepared(data)`, and the values that it sets aside."""
    found = SetAside.none(data.labels)
    for step in schema.steps:
        data, found = step.split(data) if isinstance(step, Screen) else (step(data), found)
    return data, found


def without_empty(pieces: Pieces) -> Pieces:
    return pieces.where(lambda piece: ~is_empty(piece))


def _check(sample: Sample) -> None:
    data = sample.data
    if isinstance(data, Observations):
        values = data.points().values if data.is_ragged else data.values
    else:
        values = data.coefs
    check_magnitude(max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)))
    (data if isinstance(data, Observations) else observed(data[:2])).require_curves(2)
