"""What an exam's page shows of its hanging: the views in their order, their files, and the lesions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from mammocast.exams.anatomy.scale import trusted_spacing_mm
from mammocast.exams.exam import Image
from mammocast.exams.results import Box, ExamResult, Finding
from mammocast.files import short_hash
from mammocast.reports.hanging import Hanging, HungImage
from mammocast.reports.pages import data_script
from mammocast.reports.stored_pixels import Tile


def image_key(image: Image) -> str:
    """The name under which a browser keeps an image's marks. Scoring it again does not change the name."""
    return short_hash(
        image.identity.patient_id, image.source.name, image.instance_uid, image.rows, image.columns
    )[:12]


class PageView(NamedTuple):
    """An image on the page. Where its view was exposed several times, `exposure` says which of how many."""

    hung: HungImage
    number: int
    window: Box
    exposure: tuple[int, int] | None

    def picture_name(self, frame: int) -> str:
        return f"{self.number}-{frame}.jpg"

    def tile_name(self, tile: Tile) -> str:
        """It says what the tile holds, so that an open page never gets other pixels from a newer result."""
        return "-".join(map(str, (image_key(self.hung.result.image), tile.frame, *tile.area))) + ".js"

    def files(self) -> Iterator[tuple[str, bytes]]:
        yield from ((self.picture_name(frame), jpeg) for frame, jpeg in self.hung.jpegs.items())
        yield from ((self.tile_name(tile), data_script(tile.content()).encode()) for tile in self.hung.tiles)

    def facts(self) -> dict[str, Any]:
        """What `viewer/view.js` needs. `axes` say where three hung points lie in the stored pixels."""
        hung, image, landmarks = self.hung, self.hung.result.image, self.hung.result.landmarks
        nipple = landmarks and landmarks.nipple
        located = ((frame, *image.locate(frame)) for frame in hung.jpegs)
        return {
            "key": image_key(image),
            "side": image.laterality,
            "projection": image.view,
            "kind": image.kind,
            "columns": hung.columns,
            "rows": hung.rows,
            "pixelMm": hung.pixel_mm,
            "hasSpacing": trusted_spacing_mm(image) is not None,
            "axes": [
                hung.orientation.box_to_stored(Box(*point, *point))[:2] for point in ((0, 0), (1, 0), (0, 1))
            ],
            "nipple": nipple and hung.orientation.box_to_upright(Box(*nipple, *nipple))[:2],
            "frames": [
                {
                    "number": frame,
                    "picture": self.picture_name(frame),
                    "file": source.name,
                    "fileFrame": within,
                }
                for frame, source, within in located
            ],
            "tiles": [(self.tile_name(tile), tile.frame, tile.area) for tile in hung.tiles],
        }


class Cell(NamedTuple):
    """A place in the grid. Without a view it stays empty, and `label` names the view if the exam lacks it."""

    label: str
    view: PageView | None


class Sighting(NamedTuple):
    """A finding in one of the page's views. `name` is the id of its box."""

    name: str
    view: PageView
    finding: Finding


class LightBox:
    """An exam's hanging as the page lays it out."""

    def __init__(self, exam: ExamResult, hanging: Hanging) -> None:
        self.leading_layer = hanging.leading_layer
        in_time_order = [result.image for result in exam.images]
        self.views = [
            PageView(hung, number, hanging.window(hung), _exposure(hung.result.image, in_time_order))
            for number, hung in enumerate(hanging.images)
        ]
        by_image = {view.hung.result.image: view for view in self.views}
        self.cells = [
            Cell(label, by_image[hung.result.image] if hung else None)
            for pairs in hanging.rows
            for pair in pairs
            for label, hung in pair
        ]
        self.cells += _in_pairs([by_image[hung.result.image] for hung in hanging.others])

    def lesions(self, layer: int) -> list[list[Sighting]]:
        """One detector's findings, with the linked ones together. The most suspicious come first."""
        sightings = [
            Sighting(f"finding-{layer}-{view.number}-{at}", view, finding)
            for view in self.views
            for at, (_, finding) in enumerate(view.hung.layers[layer].boxes)
        ]
        lesions = defaultdict(list)
        for sighting in sorted(sightings, key=lambda sighting: -sighting.finding.score):
            lesions[sighting.finding.lesion or sighting.name].append(sighting)
        return list(lesions.values())


def _exposure(image: Image, in_time_order: list[Image]) -> tuple[int, int] | None:
    alike = [other for other in in_time_order if (other.label, other.kind) == (image.label, image.kind)]
    return (alike.index(image) + 1, len(alike)) if len(alike) > 1 else None


def _in_pairs(views: list[PageView]) -> Iterator[Cell]:
    """Further images hang as the first ones do, each right view to the left of its counterpart."""
    alike: dict[tuple[str, str], tuple[list[PageView], list[PageView]]] = defaultdict(lambda: ([], []))
    for view in views:
        image = view.hung.result.image
        alike[image.kind, image.view][not view.hung.is_right].append(view)
    for _, (rights, lefts) in sorted(alike.items()):
        yield from (Cell("", view) for pair in zip_longest(rights, lefts) for view in pair)
