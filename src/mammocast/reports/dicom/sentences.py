"""A result in words, for the objects that people read."""

from collections.abc import Iterator

from mammocast.reports.dicom.document import RESEARCH_ONLY, Document, in_words


def on_detection(document: Document) -> Iterator[str]:
    result = document.result
    if not (card := document.card("detection")):
        return
    exam, right, left = (
        "none" if score is None else f"{score:.3f}"
        for score in (result.detection_score, result.right_score, result.left_score)
    )
    threshold = "" if card.threshold() is None else f" The threshold is {card.threshold():.3f}."
    yield f"Detection score ({card.name}): {exam}. Right breast {right}, left breast {left}.{threshold}"
    for further in result.assessments_for("detection")[1:]:
        score = further.values.get("detection_score")
        yield f"Detection score ({further.model.name}): {'none' if score is None else f'{score:.3f}'}."
    if not card.calibration:
        yield "Scores are suspicion, not the probability of cancer."


def on_lesions(document: Document) -> Iterator[str]:
    """A sentence for each lesion that is marked, from its most suspicious finding."""
    by_score = sorted(document.marks(), key=lambda mark: mark[1].score)
    best = {finding.lesion or 0: in_words(finding, one.image) for one, finding in by_score}
    yield from (f"{best[lesion]}." for lesion in sorted(best))


def on_risk(document: Document) -> Iterator[str]:
    if (card := document.card("risk")) and (risk := document.result.risk):
        threshold = card.threshold_for(risk)
        yield (
            f"Risk within 1 to 5 years ({card.name}): {', '.join(f'{one:.1%}' for one in risk.by_year)}."
            + ("" if threshold is None else f" High risk is {threshold:.1%} at five years.")
        )


def cautions(document: Document) -> Iterator[str]:
    yield RESEARCH_ONLY
    if document.result.notes:
        yield f"Notes: {'; '.join(document.result.notes)}."
    for card in document.cards:
        if card.limitations:
            yield f"{card.name}: {' '.join(card.limitations)}"
