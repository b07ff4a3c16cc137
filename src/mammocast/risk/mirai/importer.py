"""Mirai's three files in, a card and weights out."""

from collections.abc import Sequence

from torch import Tensor

from mammocast.exams.source import Source
from mammocast.models.card import ModelCard
from mammocast.models.checkpoint import parse_file, read_checkpoint
from mammocast.risk.mirai.calibrator import read_calibrator
from mammocast.risk.mirai.conversion import convert_aggregator, convert_encoder
from mammocast.risk.mirai.release import Release, released_card, unverified_card


def convert(sources: Sequence[Source], name: str, release: Release) -> tuple[ModelCard, dict[str, Tensor]]:
    """Convert Mirai's three files into a card and tensors.

    Only files that all have the published hashes get MIT's card.
    """
    encoder_file, transformer_file, calibrator_file = sources
    encoder = parse_file(encoder_file, "Mirai's encoder", lambda file: convert_encoder(read_checkpoint(file)))
    architecture, aggregator = parse_file(
        transformer_file, "Mirai's transformer", lambda file: convert_aggregator(read_checkpoint(file))
    )
    calibration = parse_file(calibrator_file, "Mirai's calibrator", read_calibrator)
    if release.matches(sources):
        return released_card(architecture, calibration), encoder | aggregator
    return unverified_card(name, architecture, calibration), encoder | aggregator
