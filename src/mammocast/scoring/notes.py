"""The notes on an exam: why a number is missing, and what a reader should know of one that is there."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from mammocast.exams.exam import Exam, Identity, Image, Kind, Laterality, Skipped, missing_views
from mammocast.exams.results import Risk
from mammocast.nn.card import ModelCard


def detection_gap(exam: Exam, scored_sides: Collection[Laterality], unscored: Sequence[Skipped]) -> str:
    """Why the exam has no score, if it has none. One breast must not stand for two."""
    if not scored_sides:
        return f"no detection score: no image could be scored ({min(file.reason for file in unscored)})"
    for side in set(Laterality) - set(scored_sides):
        if reasons := [file.reason for file in unscored if file.laterality == side]:
            return f"no detection score: no image of the {side.word} breast could be scored ({min(reasons)})"
        if exam.beside_unreadable_file or any(file.laterality is None for file in unscored):
            return f"no detection score: a file that could not be read may show the {side.word} breast"
    return ""


def on_detection(card: ModelCard, images: Collection[Image], exam_score: float | None) -> Iterator[str]:
    sides = {image.laterality for image in images}
    if exam_score is not None and len(sides) == 1:
        yield f"only the {min(sides).word} breast was imaged"
    if any(image.frames > 1 for image in images) and "3d" not in card.architecture["roles"]:
        yield f"{card.name} learned from no whole volume, so its threshold may not suit tomosynthesis"
    if images:
        yield from _on_model(card, images)


def risk_gap(usable_views: Collection[str], refusals: Mapping[Image, str]) -> str:
    missing = missing_views(usable_views)
    reasons = sorted({reason for image, reason in refusals.items() if image.label in missing})
    because = f" ({'; '.join(reasons)})" if reasons else ""
    return f"no risk: it needs all four standard views; missing {', '.join(missing)}{because}"


def on_risk(card: ModelCard, exam: Identity, risk: Risk) -> Iterator[str]:
    images, architecture = [view.image for view in risk.views], card.architecture
    given, factor_count = len(risk.risk_factors_given), len(architecture["risk_factors"])
    if not factor_count:
        yield f"{card.name} uses no risk factors"
    elif not given:
        yield "risk factors predicted from the images"
    elif given == factor_count:
        yield f"all {given} risk factors given"
    else:
        rest = "left blank" if architecture.get("method") == "hybrid" else "predicted from the images"
        yield f"{given} of {factor_count} risk factors given, the rest {rest}"
    if risk.priors:
        yield f"risk used the prior exams of {', '.join(str(prior.exam_date) for prior in risk.priors)}"
    elif architecture.get("max_priors"):
        yield "risk used no prior exam" + ("" if exam.exam_date else ", since this one has no date")
    for kind, words in ((Kind.SYNTHETIC, "synthetic 2D"), (Kind.TOMOSYNTHESIS, "a projected volume")):
        labels = [image.label for image in images if image.kind == kind]
        if labels and Kind.DIGITAL in card.image_kinds:
            yield f"risk used {words} for {', '.join(labels)}, for want of a digital view"
    if coarse := [
        image for image in images if 2 * max(image.rows, image.columns) < card.preprocessing["rows"]
    ]:
        yield f"{coarse[0].label} has less than half the resolution that {card.name} learned from"
    yield from _on_model(card, images)


def _on_model(card: ModelCard, images: Collection[Image]) -> Iterator[str]:
    if card.exam_note:
        yield card.exam_note
    if card.trained_on_phantoms:
        yield f"{card.name} learned on phantoms: a demonstration only"
    known = [device.casefold() for device in card.training_devices]
    for device in sorted({image.device for image in images}):
        if known and not any(name in device.casefold() for name in known):
            yield (
                f"{f'the device ({device}) is' if device else 'the device is not stated, and may be'} unlike "
                f"those that {card.name} learned from ({', '.join(card.training_devices)})"
            )
