"""`models get` and `models import-...`: other groups' published weights, converted into model folders."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

from mammocast.detection.gmic import importer as gmic_importer
from mammocast.detection.gmic import release as gmic
from mammocast.detection.gmic.model import GmicDetector, framed
from mammocast.errors import MammocastError
from mammocast.exams.archive import as_paths
from mammocast.exams.exam import Exam, GivenFacts, Laterality, View
from mammocast.exams.grouping import group_exams
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import describe
from mammocast.exams.source import Source, find_sources
from mammocast.files import require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.downloads import Downloader, local_copies, require_reproduced, verified_copies
from mammocast.models.folder import DOWNLOADABLE, installed_models_folder, save_model
from mammocast.nn.weights import serialised
from mammocast.risk.mirai import importer as mirai_importer
from mammocast.risk.mirai import release as mirai
from mammocast.risk.mirai.home import home_copy
from mammocast.risk.model import RiskModel
from mammocast.scoring.exam import score_exam

# A converted model, and the sentence that says how it did on its publisher's demo exam.
_Checked = tuple[ModelCard, dict[str, Tensor], str]


def get_model(
    name: str,
    *,
    weights: str | Path | None = None,
    demo: str | Path | None = None,
    url: str | None = None,
    quiet: bool = False,
) -> Path:
    """Download a published model, and install it if it has the published hashes and demo results.

    Args:
        name: "mirai" or "gmic".
        weights: A folder or zip that holds the released checkpoints, to use in place of a download.
        demo: Likewise for the release's demo exam. GMIC's is also looked for beside its weights.
        url: A mirror of the release.
        quiet: Whether to leave out the licence and the progress bars, which go to standard error.

    Returns:
        The installed model's folder.

    Example:
        ```python
        mammocast.get_model("gmic")
        predictions = mammocast.predict("export/", detector="gmic")
        ```
    """
    if name not in DOWNLOADABLE:
        raise MammocastError(f"There is no model {name!r} to get. Choose {' or '.join(DOWNLOADABLE)}.")
    require_new_folder(target := installed_models_folder() / name)
    weights_path, demo_path = (as_paths([path])[0] if path else None for path in (weights, demo))
    publisher, checked = (mirai, _checked_mirai) if name == "mirai" else (gmic, _checked_gmic)
    if not quiet:
        print(f"The licence of {name}: {publisher.LICENCE}", file=sys.stderr)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        downloader = Downloader(url or publisher.RELEASE.url, Path(folder), show_progress=not quiet)
        card, tensors, check = checked(weights_path, demo_path, downloader)
    card = card.model_copy(update={"exam_notes": (), "description": f"{card.description} {check}"})
    save_model(target, card, serialised(tensors))
    return target


def import_mirai(
    encoder: str | Path, transformer: str | Path, calibrator: str | Path, out: str | Path
) -> ModelCard:
    """Convert checkpoints in Mirai's format into a model folder, without running any code in them.

    Args:
        encoder: The image encoder's checkpoint.
        transformer: The transformer's checkpoint. For a model in one file, give that file twice.
        calibrator: The calibrator's file.
        out: The new model folder, which also names the model.

    Returns:
        Its card. Unless the files are MIT's, every exam will carry the note "unverified weights".

    Example:
        ```python
        mammocast.import_mirai("encoder.p", "transformer.p", "calibrator.p", "my-model")
        ```
    """
    require_new_folder(out := Path(out))
    sources = [Source.of(path) for path in as_paths([encoder, transformer, calibrator])]
    card, tensors = mirai_importer.convert(sources, out.resolve().name, mirai.RELEASE)
    return save_model(out, card, serialised(tensors))


def import_gmic(checkpoints: str | Path | Iterable[str | Path], out: str | Path) -> ModelCard:
    """Convert checkpoints in GMIC's format into a model folder, without running any code in them.

    Args:
        checkpoints: One to five files. The detector averages their networks.
        out: The new model folder, which also names the model.

    Returns:
        Its card. Unless the files are NYU's, every exam will carry the note "unverified weights".

    Example:
        ```python
        mammocast.import_gmic(["sample_model_1.p"], "gmic-1")
        ```
    """
    require_new_folder(out := Path(out))
    sources = [Source.of(path) for path in as_paths(checkpoints)]
    card, tensors = gmic_importer.convert(sources, out.resolve().name, gmic.RELEASE)
    return save_model(out, card, serialised(tensors))


def _checked_mirai(weights: Path | None, demo: Path | None, downloader: Downloader) -> _Checked:
    release = mirai.RELEASE
    sources = [] if weights else home_copy(release)
    if not (sources and release.matches(sources)):
        sources = verified_copies(weights or downloader.fetch(release.weights_zip), release.files)
    card, tensors = mirai_importer.convert(sources, "mirai", release)
    demo = demo or downloader.fetch(release.demo_zip)
    exam = _demo_exam(dict.fromkeys(find_sources([demo]), (None, None)))
    result = score_exam(exam, [RiskModel.from_weights(card, tensors, "cpu")])
    if not result.risk:
        raise MammocastError(f"{demo.name} is not Mirai's demo exam ({result.notes[-1]}). Download it again.")
    return card, tensors, require_reproduced(result.risk.by_year, release.demo_risks, "demo exam's risks")


def _checked_gmic(weights: Path | None, demo: Path | None, downloader: Downloader) -> _Checked:
    release, pictures = gmic.RELEASE, [*gmic.RELEASE.demo_images.values()]
    if not demo and weights and all(local_copies([weights], pictures)):
        demo = weights
    images = verified_copies(demo, pictures) if demo else downloader.fetch_verified(pictures)
    checkpoints = release.checkpoints
    sources = verified_copies(weights, checkpoints) if weights else downloader.fetch_verified(checkpoints)

    # NYU published scores only for its first model.
    first = GmicDetector.from_weights(*gmic_importer.convert(sources[:1], "gmic", release), "cpu")
    views = ((Laterality(side), View(view)) for side, view in map(str.split, release.demo_images))
    scores = {
        image.label: first.outputs(framed(load_mammogram(image))[1])[0].scores.tolist()
        for image in _demo_exam(dict(zip(images, views, strict=True))).images
    }
    ours, published = [scores[label] for label in release.demo_scores], [*release.demo_scores.values()]
    check = require_reproduced(ours, [published], "scores of model 1 for NYU's exam 0")
    return *gmic_importer.convert(sources, "gmic", release), check


def _demo_exam(views: dict[Source, tuple[Laterality | None, View | None]]) -> Exam:
    """The files make one exam, whatever their headers say. A side or view of None is left to the header."""
    stated = {source: GivenFacts("demo", "demo", side, view) for source, (side, view) in views.items()}
    exams = group_exams(describe(source, facts) for source, facts in stated.items()).exams
    if len(exams) != 1:
        raise MammocastError(
            "The files that were given as the demo exam are not one exam. Download it again."
        )
    return exams[0]
