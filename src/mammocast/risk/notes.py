"""Why an exam has no risk, and what the reader of a risk should know."""

from collections.abc import Collection, Iterator, Mapping

from mammocast.exams.codes import FileCode
from mammocast.exams.exam import Identity, Image, Kind, Skipped, missing_views
from mammocast.exams.results import Risk
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.notes import Note
from mammocast.risk.settings import Architecture, Method


def view_gap(
    usable: Collection[Image], refused: Mapping[Image, Note], skipped: Collection[Skipped] = ()
) -> Note | None:
    """Say which of the four standard views cannot be used and why, or return None if all can."""
    if not (lacking := missing_views({image.label for image in usable})):
        return None
    labels_by_reason: dict[str, list[str]] = {}
    for label in lacking:
        reasons = [reason for image, reason in refused.items() if image.label == label]
        reasons += [
            file.reason for file in skipped if file.label == label and file.reason.code != FileCode.COPY
        ]
        labels_by_reason.setdefault(min(reasons, default=""), []).append(label)
    causes = (
        f"{', '.join(labels)} could not be used ({reason})" if reason else f"missing {', '.join(labels)}"
        for reason, labels in labels_by_reason.items()
    )
    return Note(ModelCode.NO_RISK, f"no risk: it needs all four standard views; {'; '.join(causes)}")


def risk_notes(card: ModelCard, architecture: Architecture, exam: Identity, risk: Risk) -> Iterator[Note]:
    images = [view.image for view in risk.views]
    yield _factor_note(card.name, architecture, len(risk.risk_factors_given))
    if risk.priors:
        days = ", ".join(str(prior.exam_date) for prior in risk.priors)
        yield Note(ModelCode.PRIORS_USED, f"risk used the prior exams of {days}")
    elif architecture.max_priors:
        why = "" if exam.exam_date else ", since this one has no date"
        yield Note(ModelCode.NO_PRIORS, f"risk used no prior exam{why}")
    for kind, words in ((Kind.SYNTHETIC, "synthetic 2D"), (Kind.TOMOSYNTHESIS, "a projected volume")):
        labels = ", ".join(image.label for image in images if image.kind == kind)
        if labels and Kind.DIGITAL in card.image_kinds:
            yield Note(
                ModelCode.SUBSTITUTE_VIEW, f"risk used {words} for {labels}, for want of a digital view"
            )
    coarse = [image for image in images if 2 * max(image.rows, image.columns) < card.preprocessing["rows"]]
    if coarse:
        yield Note(
            ModelCode.LOW_RESOLUTION,
            f"{coarse[0].label} has less than half the resolution that {card.name} learned from",
        )
    yield from card.notes_for(images)


def _factor_note(name: str, architecture: Architecture, given: int) -> Note:
    if not (count := len(architecture.risk_factors)):
        return Note(ModelCode.NO_FACTORS_USED, f"{name} uses no risk factors")
    if not given:
        return Note(ModelCode.FACTORS_PREDICTED, "risk factors predicted from the images")
    if given == count:
        return Note(ModelCode.FACTORS_GIVEN, f"all {given} risk factors given")
    rest = "left blank" if architecture.method == Method.HYBRID else "predicted from the images"
    return Note(ModelCode.FACTORS_GIVEN, f"{given} of {count} risk factors given, the rest {rest}")
