"""The limitations that a calibration puts on a card, whether training or `calibrate` fitted it."""

from collections.abc import Iterable

from mammocast.models.card import ENOUGH_CANCERS, ModelCard
from mammocast.models.codes import LimitationCode
from mammocast.notes import Note


def calibration_limitations(
    patients: str, cancers: int, *, is_risk: bool, has_whole_years: bool = False, others: Iterable[str] = ()
) -> list[Note]:
    """What a reader must know of a calibration.

    `patients` describes whom it was fitted on. `cancers` counts those that it rests on, which for a risk
    model are the first year's. `others` are further sentences from the caller.
    """
    sentences = [
        f"The calibration holds only for patients like its own: {patients}. It is untested on others."
    ]
    if cancers < ENOUGH_CANCERS:
        when = " in the first year" * is_risk
        sentences.append(f"The calibration rests on {cancers} cancers{when}, so it is imprecise.")
    if not is_risk:
        sentences.append(
            "The calibration was fitted to exams: the score of a box, image or breast is no probability."
        )
    if has_whole_years:
        sentences.append("The calibration was fitted to whole years of follow-up, which overstates risk.")
    return [Note(LimitationCode.CALIBRATION, sentence) for sentence in (*sentences, *others)]


def kept_by_calibration(card: ModelCard) -> list[Note]:
    """The card's limitations that still hold once its calibration and thresholds are replaced."""
    replaced = (LimitationCode.CALIBRATION, LimitationCode.THRESHOLD)
    return [limitation for limitation in card.limitations if limitation.code not in replaced]
