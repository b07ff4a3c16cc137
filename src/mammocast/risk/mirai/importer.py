"""Mirai's three files in, a card and weights out."""

import gc
import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

from torch import Tensor

from mammocast.errors import MammocastError
from mammocast.exams.source import Source
from mammocast.models.card import ModelCard
from mammocast.risk.mirai.calibrator import read_calibrator
from mammocast.risk.mirai.checkpoint import MAX_CHECKPOINT_BYTES, MisfitError, read_checkpoint
from mammocast.risk.mirai.conversion import convert_aggregator, convert_encoder
from mammocast.risk.mirai.release import Release, released_card, unverified_card

T = TypeVar("T")


def mismatched_files(sources: Sequence[Source], release: Release) -> list[Source]:
    """Which of the encoder, transformer and calibrator are not the released ones."""
    return [
        source
        for source, released in zip(sources, release.files, strict=True)
        if hashlib.sha256(_content(source)).hexdigest() != released.sha256
    ]


def convert(sources: Sequence[Source], name: str, release: Release) -> tuple[ModelCard, dict[str, Tensor]]:
    encoder_file, transformer_file, calibrator_file = sources
    encoder = _read(encoder_file, "encoder", lambda content: convert_encoder(read_checkpoint(content)))
    architecture, aggregator = _read(
        transformer_file, "transformer", lambda content: convert_aggregator(read_checkpoint(content))
    )
    calibration = _read(calibrator_file, "calibrator", read_calibrator)
    if mismatched_files(sources, release):
        return unverified_card(name, architecture, calibration), encoder | aggregator
    return released_card(architecture, calibration), encoder | aggregator


def _content(source: Source) -> bytes:
    if source.size_bytes() > MAX_CHECKPOINT_BYTES:
        raise MammocastError(
            f"{source.name} is larger than the limit of {MAX_CHECKPOINT_BYTES // 2**30} GiB."
        )
    with source.open() as file:
        return file.read()


def _read(source: Source, role: str, parse: Callable[[bytes], T]) -> T:
    content = _content(source)
    # The leftovers of training are millions of small objects, which the collector would walk again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return parse(content)
    except MisfitError as error:
        problem = str(error)
    except Exception as error:
        # Its message may quote the leftovers, whose keys may be a hospital's exam identifiers.
        problem = f"it is damaged or of another kind ({type(error).__name__})"
    finally:
        if was_collecting:
            gc.enable()
    raise MammocastError(f"{source.name} cannot be Mirai's {role}: {problem}.")
