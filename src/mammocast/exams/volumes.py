"""Assembling tomosynthesis volumes that are stored as one file a slice."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from mammocast.exams.codes import FileCode
from mammocast.exams.copies import without_copies
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image, Kind, Skipped, Slice, SlicePlace
from mammocast.exams.pixels.frame import require_within_limits

MIN_SLICES = 3
# Of the narrowest step between slices. A wider step means that a slice is missing.
_WIDEST_STEP = 1.5
_MIN_SHARE_OF_BREAST = 0.7


class _File(NamedTuple):
    image: Image
    place: SlicePlace


def assemble_volumes(images: Sequence[Image]) -> Iterator[Image | Skipped]:
    """Replace each stack of slices by one volume, or by the reason why it makes none."""
    yield from (image for image in images if not image.place)
    files = [_File(image, image.place) for image in images if image.place]
    for alike in grouped(files, lambda f: (f.image.label, f.image.rows, f.image.columns, f.place.geometry)):
        series = grouped(alike, lambda file: file.place.series_uid)
        # Some anonymisers give every file a series of its own.
        strays = [stack[0] for stack in series if len(stack) == 1]
        for stack in (stack for stack in series if len(stack) > 1):
            yield from _assembled(stack, fewest_undeclared=2)
        if strays:
            yield from _assembled(strays, fewest_undeclared=MIN_SLICES)


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _assembled(stack: list[_File], fewest_undeclared: int) -> Iterator[Image | Skipped]:
    position, is_in_mm = _position_in(stack)
    places = [file.place for file in stack]
    # Where no tag says so outright, only a run of positions tells slices from repeated 2D exposures.
    clues = is_in_mm + all(place.has_volume_tags for place in places)
    needed = fewest_undeclared if clues == 2 else MIN_SLICES
    if not any(place.is_declared for place in places) and not (
        clues and len(set(map(position, stack))) >= needed
    ):
        yield from (replace(file.image, place=None) for file in stack)
        return

    distinct: list[_File] = []
    for twins in grouped(stack, position):
        kept, copies = without_copies(file.image for file in twins)
        distinct += (file for file in twins if file.image in kept)
        yield from copies
    for run in _runs(distinct, position):
        try:
            yield _volume(sorted(run, key=position), position, is_in_mm)
        except UnusableImageError as error:
            yield from (Skipped.from_image(file.image, error.reason) for file in run)


def _position_in(stack: list[_File]) -> tuple[Callable[[_File], float], bool]:
    """How to order the stack, and whether that measures millimetres. Anonymisers may blank positions."""
    for name in ("position_mm", "location_mm", "number"):
        values = set(map(position := attrgetter(f"place.{name}"), stack))
        if None not in values and len(values) > 1:
            return position, name != "number"
    return lambda _: 0.0, False


def _runs(stack: list[_File], position: Callable[[_File], float]) -> list[list[_File]]:
    """Split a series that holds several volumes, by their acquisitions or else by their numbering."""

    def has_each_position_once(run: list[_File]) -> bool:
        return len(set(map(position, run))) == len(run)

    if has_each_position_once(stack):
        return [stack] if stack else []
    acquisitions = grouped(stack, lambda file: file.place.acquisition)
    if all(has_each_position_once(run) and len(run) >= MIN_SLICES for run in acquisitions):
        return acquisitions

    runs: list[list[_File]] = [[]]
    for file in sorted(stack, key=lambda file: file.place.number or 0):
        if position(file) in map(position, runs[-1]):
            runs.append([])
        runs[-1].append(file)
    is_numbered = len({file.place.number for file in stack} - {None}) == len(stack)
    is_each_one_sweep = all(
        len(run) >= MIN_SLICES and len({position(a) < position(b) for a, b in pairwise(run)}) == 1
        for run in runs
    )
    start_together = len({min(map(position, run)) for run in runs}) == 1
    return runs if is_numbered and is_each_one_sweep and start_together else [stack]


def _volume(slices: list[_File], position: Callable[[_File], float], is_in_mm: bool) -> Image:
    first, steps = slices[0].image, [position(b) - position(a) for a, b in pairwise(slices)]
    if len(slices) < MIN_SLICES:
        raise _incomplete("too few of its other slices are here")
    if not min(steps):
        raise _incomplete("the order of its slices is not known, since several have one position")
    if max(steps) > _WIDEST_STEP * min(steps):
        raise _incomplete("some of its slices are missing")
    depth_mm, breast_mm = sum(steps) + min(steps), slices[0].place.breast_thickness_mm or 0
    if is_in_mm and depth_mm < _MIN_SHARE_OF_BREAST * breast_mm:
        raise _incomplete(f"its slices cover only {depth_mm:.0f} mm of a breast {breast_mm:.0f} mm thick")
    require_within_limits(first.rows, first.columns, len(slices))
    return replace(
        first,
        kind=Kind.TOMOSYNTHESIS,
        frames=len(slices),
        exposed_at=min(file.image.exposed_at for file in slices),
        is_lossy=any(file.image.is_lossy for file in slices),
        slices=tuple(Slice(file.image.source, file.image.instance_uid) for file in slices),
        place=None,
    )


def _incomplete(why: str) -> UnusableImageError:
    return UnusableImageError(FileCode.INCOMPLETE_VOLUME, f"one slice of a tomosynthesis volume, but {why}")
