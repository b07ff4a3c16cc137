"""Drawing training batches of exams, with as many cancers as not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.risk.network import NO_EXAM, VIEWS, Context
from mammocast.risk.preprocessing import Pixels16, standardised
from mammocast.risk.settings import Preprocessing
from mammocast.risk.training.examples import UNKNOWN_DEVICE, Examples, ImageCache
from mammocast.risk.training.presets import RiskSchedule

Rows = NDArray[np.intp]
# From (exam, visit) rows to what the network takes of them.
Inputs = Callable[[np.random.Generator, Rows], Tensor]


class Batch(NamedTuple):
    """Each kind of weight sums to 1 over the batch, so the losses of its pieces add up to its own."""

    inputs: Tensor  # exam, visit, view, and then features or a picture
    years_ago: Tensor
    factors: Tensor
    is_given: Tensor
    factor_weights: Tensor  # exam, factor
    targets: Tensor  # exam, year
    year_weights: Tensor
    devices: Tensor  # exam, view
    device_weights: Tensor

    @property
    def context(self) -> Context:
        return Context(self.years_ago, self.factors, self.is_given)

    def pieces(self, exams: int) -> list[Batch]:
        return [Batch(*parts) for parts in zip(*(part.split(exams) for part in self), strict=True)]


class Batches:
    """The batches of exams that a risk model trains on.

    `is_hybrid` never hides a factor, since Hybrid DL cannot predict it.
    """

    def __init__(
        self,
        examples: Examples,
        inputs: Inputs,
        schedule: RiskSchedule,
        *,
        with_priors: bool,
        is_hybrid: bool,
    ) -> None:
        self._examples, self._inputs, self._schedule = examples, inputs, schedule
        self._visits = slice(None if with_priors else 1)
        self._hidden_factor_share = 0 if is_hybrid else schedule.hidden_factor_share
        is_event = examples.labels.event[examples.train]
        self._classes = examples.train[is_event], examples.train[~is_event]
        # A category that does not apply, such as the age at a birth that never was, has nothing to predict.
        self._teaches, start = examples.is_known.copy(), 0
        for at, width in enumerate(examples.factor_widths):
            self._teaches[:, at] &= width == 1 or examples.factors[:, start : start + width].any(axis=1)
            start += width

    def draw(self, rng: np.random.Generator, size: int) -> Batch:
        examples, cancers = self._examples, rng.binomial(size, 0.5)
        rows = np.concatenate([*map(rng.choice, self._classes, (cancers, size - cancers), strict=True)])
        rng.shuffle(rows)  # or batch statistics, taken piece by piece, would give the label away
        labels, known, factors = examples.labels.subset(rows), examples.is_known[rows], examples.factors[rows]

        # Most exams get all of their factors or none, as in use.
        share = self._hidden_factor_share
        hidden = rng.random(known.shape) < (rng.beta(share, 1 - share, (size, 1)) if share else 0)
        years_ago = examples.years_ago[rows, self._visits]
        years_ago[:, 1:][rng.random(years_ago[:, 1:].shape) < self._schedule.hidden_prior_share] = NO_EXAM

        teaches = self._teaches[rows]
        by_factor = teaches / np.maximum(teaches.sum(axis=0), 1)
        inputs, devices = self._inputs(rng, examples.visits[rows, self._visits]), examples.devices[rows]
        if self._schedule.swap_breasts:
            half = np.s_[: size // 2]
            inputs[half], devices[half] = inputs[half].roll(2, dims=2), np.roll(devices[half], 2, axis=1)
        return Batch(
            inputs,
            torch.from_numpy(years_ago),
            torch.from_numpy(factors),
            torch.from_numpy(known & ~hidden),
            _shares(by_factor),
            torch.from_numpy(labels.targets).float(),
            _shares(labels.mask),
            torch.from_numpy(devices).clamp(min=0),
            _shares(devices != UNKNOWN_DEVICE),
        )


def _shares(weights: NDArray[np.bool_ | np.float64]) -> Tensor:
    return torch.from_numpy(weights / (weights.sum() or 1)).float()


def stored_features(features: Tensor) -> Inputs:
    return lambda _, rows: features[rows]


class Pictures:
    """Augmented pictures: one view of each exam in phase 1, and else all four."""

    def __init__(
        self,
        examples: Examples,
        pixels: ImageCache,
        preprocessing: Preprocessing,
        max_turn_degrees: int,
        *,
        one_view: bool,
    ) -> None:
        self._views, self._pixels, self._preprocessing = examples.views, pixels, preprocessing
        self._max_turn, self._one_view = max_turn_degrees, one_view

    def __call__(self, rng: np.random.Generator, rows: Rows) -> Tensor:
        pictures = []
        for visits in rows:
            views = [rng.integers(VIEWS)] if self._one_view else range(VIEWS)
            # An exam's visits are turned alike, or turning would look like change.
            flip, turn = rng.random() < 0.5, int(rng.integers(-self._max_turn, self._max_turn + 1))
            images = (self._views[row][view] for row in visits for view in views)
            pictures += [_augmented(self._pixels.get(image), flip, turn) for image in images]  # type: ignore[arg-type]
        return standardised(np.stack(pictures), self._preprocessing).unflatten(0, (*rows.shape, -1))


def _augmented(pixels: Pixels16, flip: bool, degrees: int) -> Pixels16:
    return np.asarray(PIL.Image.fromarray(pixels[::-1] if flip else pixels).rotate(degrees))
