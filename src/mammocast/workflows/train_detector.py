"""From users' image and box tables to a detector's model folder."""

import hashlib
import tomllib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.cohort.images import Split
from mammocast.cohort.labelled import LabelledImage, read_labelled_images, with_patient_splits
from mammocast.detection import validation
from mammocast.detection.examples import Example, cache_examples, fingerprint
from mammocast.detection.model import Detector
from mammocast.detection.settings import PRESETS, Preset
from mammocast.detection.training import train_network
from mammocast.errors import MammocastError, UnusableImageError
from mammocast.exams.exam import Kind, Skipped
from mammocast.exams.mammogram import load_mammogram
from mammocast.files import locked, require_new_folder
from mammocast.nn.card import SUSPICIOUS, ModelCard, Settings
from mammocast.nn.devices import choose_device
from mammocast.nn.folder import parse_settings, save_model
from mammocast.progress import Progress, silent
from mammocast.reports.tables import write_skipped


class CardText(Settings):
    """The `[card]` table of a settings file: what only the trainer can say."""

    description: str = "RetinaNet trained on patches and boxes, after Lotter et al. 2021."
    licence: str = "Not stated. The terms of its training data apply."
    data_credit: str = ""
    limitations: tuple[str, ...] = ()


def work_folder(out: Path) -> Path:
    """Holds the cache, checkpoints and curves. It may be deleted once the model exists."""
    return out.resolve().with_name(f"{out.resolve().name}.training")


def train_detector(
    cohorts: Sequence[str | Path],
    out: str | Path,
    *,
    preset: str = "starter",
    settings: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> ModelCard:
    """Train, validate on held-out patients, and write `out`. The same call again resumes."""
    out = Path(out)
    require_new_folder(out)
    recipe, card_text = _read_settings(preset, settings)
    torch_device = choose_device(device)
    images, skipped = read_labelled_images([Path(cohort) for cohort in cohorts], dialect)
    images = with_patient_splits(images, recipe.dev_fraction)
    training = [image for image in images if image.split == Split.TRAIN]
    skipped += [
        Skipped.from_image(image.image, "no box shows its pathology, so its background cannot be trusted")
        for image in training
        if not image.is_fully_boxed
    ]
    training = [image for image in training if image.is_fully_boxed]
    dev = [image for image in images if image.split == Split.DEV and image.pathology]
    _require_trainable(training, dev, skipped)

    work = work_folder(out)
    with locked(work):
        cache = work / f"cache-{recipe.preprocessing.height_pixels}"
        cached = list(
            cache_examples(progress(training, "decoding", len(training)), recipe.preprocessing, cache)
        )
        skipped += [one for one in cached if isinstance(one, Skipped)]
        write_skipped(work, skipped)
        training = [image for image, one in zip(training, cached, strict=True) if isinstance(one, Example)]
        _require_trainable(training, dev, skipped)

        # Named after all that shapes the weights, so other data or settings never resume a stale run.
        facts = (recipe.model_dump_json(), seed, [fingerprint(image) for image in training])
        run = work / f"run-{hashlib.sha256(repr(facts).encode()).hexdigest()[:12]}"
        examples = [one for one in cached if isinstance(one, Example)]
        network = train_network(examples, recipe, run, torch_device, seed, progress).cpu()
        if recipe.store_half_precision:
            network.half()
        weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}

        card = _unvalidated_card(out.resolve().name, recipe, card_text, seed, training, len(skipped))
        detector = Detector(card, network.float(), torch_device)
        scored = []
        for image in progress(dev, "validating", len(dev)):
            try:
                scored.append((image, detector.score(load_mammogram(image.image))))
            except UnusableImageError as error:
                skipped.append(Skipped.from_image(image.image, str(error)))
        write_skipped(work, skipped)
        measured = {
            "operating_points": {SUSPICIOUS: validation.operating_point(scored)},
            "accuracy": tuple(validation.accuracy(scored)),
        }
        return save_model(out, card.model_copy(update=measured), weights)


def _read_settings(preset: str, settings: str | Path | None) -> tuple[Preset, CardText]:
    if preset not in PRESETS:
        raise MammocastError(f"There is no preset {preset!r}. Choose {' or '.join(PRESETS)}.")
    if settings is None:
        return PRESETS[preset], CardText()
    path = Path(settings)
    try:
        changes = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise MammocastError(f"{path} cannot be read as TOML: {error}") from None
    card_text = parse_settings(CardText, changes.pop("card", {}), path)
    merged: dict[str, Any] = PRESETS[preset].model_dump()
    for key, value in changes.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if is_table else value
    return parse_settings(Preset, merged, path), card_text


def _require_trainable(
    training: Sequence[LabelledImage], dev: Sequence[LabelledImage], skipped: Sequence[Skipped]
) -> None:
    left_out = "".join(
        f" {count} images were left out: {reason}."
        for reason, count in Counter(file.reason for file in skipped).most_common(2)
    )
    if not any(image.is_malignant for image in training):
        raise MammocastError(
            f"No training image has a malignant box. Put a boxes.csv beside the image table.{left_out}"
        )
    cancer_patients = {image.image.identity.patient_id for image in dev if image.is_malignant}
    if not cancer_patients or all(image.image.identity.patient_id in cancer_patients for image in dev):
        raise MammocastError(
            "Validation needs patients with and without cancer. Add patients, or give some of each "
            f"the split_group dev.{left_out}"
        )


def _unvalidated_card(
    name: str, recipe: Preset, text: CardText, seed: int, training: Sequence[LabelledImage], left_out: int
) -> ModelCard:
    def summary(dataset: str) -> str:
        members = [image for image in training if image.dataset == dataset]
        patients = {image.image.identity.patient_id for image in members}
        cancers = sum(image.is_malignant for image in members)
        return f"{dataset}: {len(members)} images ({cancers} with cancer) of {len(patients)} patients."

    datasets = sorted({image.dataset for image in training})
    sentences = [
        *map(summary, datasets),
        f"{left_out} images were left out." * bool(left_out),
        text.data_credit,
    ]
    return ModelCard(
        name=name,
        task="detection",
        description=text.description,
        licence=text.licence,
        architecture=recipe.architecture.model_dump(),
        preprocessing=recipe.preprocessing.model_dump(),
        image_kinds=tuple(Kind),
        training_data=" ".join(filter(None, sentences)),
        training_devices=tuple(sorted({image.image.device for image in training} - {""})),
        training_settings=recipe.model_dump(exclude={"architecture", "preprocessing"}) | {"seed": seed},
        trained_on_phantoms=any(image.image.is_phantom for image in training),
        limitations=text.limitations,
    )
