"""Which of an exam's images a model uses, decided in the same way for scoring and for training."""

from collections.abc import Callable

from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.models.codes import RefusalCode
from mammocast.notes import Note

_OTHER_EXPOSURE = Note(RefusalCode.OTHER_EXPOSURE, "a later or a digital exposure of this view is used")


class Selection[Prepared]:
    """One model's choice among an exam's images, which are offered in the order of `best_images_first`."""

    def __init__(self, refusal: Callable[[Image], Note | None], *, one_image_a_view: bool) -> None:
        self._refusal, self._one_image_a_view = refusal, one_image_a_view
        self._filled_views: set[str] = set()
        self.prepared: dict[Image, Prepared] = {}
        self.refused: dict[Image, Note] = {}

    def accepts(self, image: Image) -> bool:
        """Whether the image is worth decoding. If it is not, the reason is recorded."""
        is_spare = self._one_image_a_view and image.label in self._filled_views
        if reason := self._refusal(image) or (_OTHER_EXPOSURE if is_spare else None):
            self.refused[image] = reason
        return not reason

    def add(self, image: Image, prepare: Callable[[], Prepared]) -> None:
        """Keep what `prepare` returns for an accepted image, or the reason that it raises."""
        try:
            self.prepared[image] = prepare()
            self._filled_views.add(image.label)
        except UnusableImageError as error:
            self.refused[image] = error.reason
