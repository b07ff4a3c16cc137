"""Training exams: the four views of each, worked out once and cached, with its priors and labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammocast.cohort.splits import Split
from mammocast.datasets.followed import FollowedExam
from mammocast.exams.consistency import Likeness, contradiction
from mammocast.exams.exam import Exam, Image, Kind, Laterality, Skipped
from mammocast.exams.grouping import in_time_order
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.files import short_hash
from mammocast.models.selection import Selection
from mammocast.nn.training.cache import file_stamp, save_array
from mammocast.notes import Note
from mammocast.risk.factors import FACTOR_WIDTHS, side_by_side
from mammocast.risk.network import NO_EXAM
from mammocast.risk.notes import view_gap
from mammocast.risk.priors import History
from mammocast.stats.risk_labels import RiskLabels, risk_labels

UNKNOWN_DEVICE = -1


@dataclass(frozen=True)
class ImageCache:
    """An array for each image: its pixels, or its features. `compute` may raise `UnusableImageError`."""

    folder: Path
    compute: Callable[[Image], NDArray[np.generic]]
    _names: dict[tuple[object, ...], str] = field(default_factory=dict, repr=False)

    def path(self, image: Image) -> Path:
        """The array's file, named by all that could change it. A run looks at the source files once."""
        key = image.sources, image.label, image.kind
        if not (name := self._names.get(key)):
            files = [(one.path.resolve(), one.member, file_stamp(one.path)) for one in image.sources]
            name = self._names[key] = short_hash(*chain(*files), image.label, image.kind)
        return self.folder / name[:2] / f"{name}.npy"

    def get(self, image: Image) -> NDArray[np.generic]:
        if (path := self.path(image)).exists():
            return np.load(path)
        save_array(path, array := self.compute(image))
        return array

    def fill(self, image: Image) -> None:
        """Compute the image's array unless it is there, without loading one that is."""
        if not (path := self.path(image)).exists():
            save_array(path, self.compute(image))


def four_views(
    exam: Exam, refusal: Callable[[Image], Note | None], cache: ImageCache, likenesses: ImageCache
) -> tuple[tuple[Image, ...], list[Skipped]]:
    """The views that scoring would take, and the files left out.

    There are no views if one is missing, or if their sides and labels cannot all be true.
    """
    selection: Selection[None] = Selection(refusal, one_image_a_view=True)
    for image in filter(selection.accepts, exam.best_images_first()):
        selection.add(image, partial(cache.fill, image))
    views, reasons = tuple(sorted(selection.prepared, key=lambda image: image.label)), selection.refused
    if gap := view_gap(views, reasons) or contradiction(
        [_likeness(view, likenesses) for view in views], exam
    ):
        views, reasons = (), reasons | dict.fromkeys(views, gap)
    return views, [file for image, reason in reasons.items() for file in Skipped.files_of(image, reason)]


def likeness_array(mammogram: Mammogram) -> NDArray[np.generic]:
    """A mammogram's `Likeness` as one array, which can be cached."""
    likeness = Likeness.of(mammogram)
    fields = [("cells", likeness.cells.dtype, likeness.cells.shape), ("hung_as", "U1")]
    return np.array((likeness.cells, str(likeness.hung_as or "")), np.dtype(fields))


def _likeness(image: Image, cache: ImageCache) -> Likeness:
    cells, hung_as = cache.get(image).item()
    return Likeness(image, cells, Laterality(hung_as) if hung_as else None)


def device_of(image: Image) -> str:
    """Synthetic 2D looks unlike its machine's exposures, so it counts apart, as in the paper."""
    is_derived = image.device and image.kind in (Kind.SYNTHETIC, Kind.TOMOSYNTHESIS)
    return f"{image.device} ({image.kind})" if is_derived else image.device


class Examples:
    """Arrays with a row for each exam. `train` and `dev` are the rows that have outcomes."""

    def __init__(
        self,
        exams: Sequence[FollowedExam],
        views: Sequence[tuple[Image, ...]],
        factor_names: Sequence[str],
        max_priors: int,
    ) -> None:
        self.exams, self.views = exams, views
        self.labels: RiskLabels = risk_labels(
            [one.years_to_cancer for one in exams], np.nan_to_num([one.years_followed for one in exams])
        )
        self.train, self.dev = (
            np.flatnonzero([one.has_outcome and one.split == split for one in exams])
            for split in (Split.TRAIN, Split.DEV)
        )
        self.factors = np.zeros((len(exams), sum(FACTOR_WIDTHS[name] for name in factor_names)), np.float32)
        self.is_known = np.zeros((len(exams), len(factor_names)), bool)
        self.factor_widths = [FACTOR_WIDTHS[name] for name in factor_names]
        for row, one in enumerate(exams):
            self.factors[row], self.is_known[row] = side_by_side(one.factors, factor_names)

        self.device_names = sorted(
            {device_of(image) for row in self.train.tolist() for image in views[row]} - {""}
        )
        number = {name: at for at, name in enumerate(self.device_names)}
        self.devices = np.array(
            [[number.get(device_of(one), UNKNOWN_DEVICE) for one in four] for four in views]
        )

        # For each exam and visit: the row that holds its images, and how long ago that was.
        self.visits = np.repeat(np.arange(len(exams))[:, None], 1 + max_priors, axis=1)
        self.years_ago = np.full_like(self.visits, NO_EXAM)
        self.years_ago[:, 0] = 0
        history: History[int] = History(max_priors)
        for row in in_time_order([one.exam.identity for one in exams]):
            for visit, prior in enumerate(history.add(exams[row].exam.identity, row), 1):
                self.visits[row, visit], self.years_ago[row, visit] = prior.content, prior.years_ago
