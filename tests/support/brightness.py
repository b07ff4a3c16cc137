"""A detector without a network, for tests of which pixels are scored rather than of how well."""

from mammocast.exams.results import Box
from mammocast.models.card import ModelCard, OperatingPoint
from mammocast.models.detector import Candidate, Detector


class Brightness(Detector):
    """Scores a frame by the mean brightness of its tissue, so that every picture has a score of its own."""

    def find(self, mammogram):
        pictures = {frame.number: mammogram.upright(frame) for frame in mammogram.frames(range(1000))}
        scores = {number: float(picture[picture > 0.02].mean()) for number, picture in pictures.items()}
        brightest = max(scores, key=scores.get)
        return [Candidate(Box(10, 20, 30, 40), scores[brightest], brightest)]


BRIGHTNESS = Brightness(
    ModelCard(
        name="brightness",
        task="detection",
        loader="brightness",
        description="For tests.",
        licence="Apache-2.0",
        training_data="None.",
        image_kinds=["digital", "synthetic", "tomosynthesis", "film", "unknown"],
        architecture={},
        operating_points={"suspicious": OperatingPoint(threshold=0.01, basis="a test")},
    )
)
