"""Getting MIT's Mirai weights into a model folder."""

import tempfile
from pathlib import Path

from mammocast.errors import MammocastError, ModelUnavailableError
from mammocast.exams.archive import as_paths
from mammocast.exams.exam import Stated
from mammocast.exams.grouping import group_exams
from mammocast.exams.reading import describe
from mammocast.exams.source import Source, find_sources
from mammocast.files import require_new_folder
from mammocast.models.card import ModelCard
from mammocast.models.folder import installed_models_folder, save_model
from mammocast.nn.weights import serialised
from mammocast.risk.mirai.home import released_files, snapshots_folder
from mammocast.risk.mirai.importer import convert, mismatched_files
from mammocast.risk.mirai.release import RELEASE, Release
from mammocast.risk.model import RiskModel
from mammocast.scoring.exam import score_exam


def import_mirai(
    encoder: str | Path,
    transformer: str | Path,
    calibrator: str | Path,
    out: str | Path,
    release: Release = RELEASE,
) -> ModelCard:
    """Convert checkpoints in Mirai's format. Only the released files get MIT's card."""
    out = Path(out)
    require_new_folder(out)
    sources = [Source.of(path) for path in as_paths([encoder, transformer, calibrator])]
    card, weights = convert(sources, out.resolve().name, release)
    return save_model(out, card, serialised(weights))


def get_mirai(
    *,
    weights_zip: Path | None = None,
    demo_zip: Path | None = None,
    release: Release = RELEASE,
    show_progress: bool = False,
) -> Path:
    """Fetch what is not given, check the hashes and the demo exam's risks, and only then install."""
    target = installed_models_folder() / release.name
    require_new_folder(target)
    as_paths(filter(None, (weights_zip, demo_zip)))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as downloads:

        def download(name: str) -> Path:
            return _download(f"{release.url.rstrip('/')}/{name}", Path(downloads) / name, show_progress)

        sources = [] if weights_zip else released_files(snapshots_folder(), release)
        if not sources or mismatched_files(sources, release):
            sources = _verified_files(weights_zip or download(release.weights_zip), release)
        card, weights = convert(sources, release.name, release)
        model = RiskModel.from_weights(card, weights, "cpu")
        check = _check_demo_exam(model, demo_zip or download(release.demo_zip), release)
    checked = {"exam_notes": (), "description": f"{card.description} {check}"}
    save_model(target, card.model_copy(update=checked), serialised(weights))
    return target


def _verified_files(archive: Path, release: Release) -> list[Source]:
    if not (sources := released_files(archive, release)):
        raise ModelUnavailableError(
            f"{archive.name} is damaged, or lacks one of {', '.join(file.name for file in release.files)}. "
            "Download it again."
        )
    if mismatched := mismatched_files(sources, release):
        raise ModelUnavailableError(
            f"The SHA-256 of {Path(mismatched[0].name).name} is not the published one, so nothing was "
            "installed. Download it again, or use `mammocast models import-mirai` for other weights."
        )
    return sources


def _download(url: str, target: Path, show_progress: bool) -> Path:
    import pooch

    try:
        pooch.HTTPDownloader(progressbar=show_progress, chunk_size=2**20, timeout=60)(url, str(target), None)
    except OSError as error:
        raise ModelUnavailableError(
            f"{url} could not be downloaded ({str(error)[:160]}). Without internet, fetch both zips "
            "elsewhere and give them as --weights-zip and --demo-zip."
        ) from None
    return target


def _check_demo_exam(model: RiskModel, archive: Path, release: Release) -> str:
    # Mirai takes its four files for one exam whatever their headers say.
    one_exam = Stated(patient_id="demo", exam_id="demo")
    (exam,) = group_exams(describe(source, one_exam) for source in find_sources([archive])).exams
    result = score_exam(exam, [model])
    if not result.risk:
        raise MammocastError(
            f"{archive.name} is not Mirai's demo exam ({result.notes[-1]}). Download it again."
        )
    risks = result.risk.by_year
    gap = min(
        max(abs(ours - theirs) for ours, theirs in zip(risks, row, strict=True)) for row in release.demo_risks
    )
    shown = ", ".join(f"{risk:.4f}" for risk in risks)
    if not gap <= release.demo_tolerance:
        raise ModelUnavailableError(
            f"The demo exam's risks ({shown}) differ from the published ones by {gap:.4f}, so nothing was "
            f"installed. If {archive.name} is the released one, please report this as a fault."
        )
    return f"When installed, it gave the demo exam's published risks to within {gap:.1e} ({shown})."
