"""Giving codes to the notes in results of formats 1 and 2, which had only their sentences."""

import re

# The sentences that those formats held, and today's code for each.
_CODES = {
    "^phantom exam": "phantom",
    "check its side$": "doubtful_side",
    "^no detection score": "no_detection_score",
    "^no risk: mirai is not installed": "model_not_installed",
    "^no risk": "no_risk",
    "breast was imaged$": "one_breast",
    "learned from no whole volume": "no_volume_training",
    "uses no risk factors$": "no_factors_used",
    "^risk factors predicted": "factors_predicted",
    "risk factors given": "factors_given",
    "^the risk-factor table has no row": "no_factor_row",
    "^risk used the prior": "priors_used",
    "^risk used no prior": "no_priors",
    "for want of a digital view$": "substitute_view",
    "less than half the resolution": "low_resolution",
    "^the device": "other_device",
    "a demonstration only$": "phantom_model",
    "^unverified weights": "unverified_weights",
    "^not checked on Mirai": "unchecked_install",
    "could not rank": "uninformative",
    "^no DICOM results": "no_dicom_results",
}


def old_note_codes(notes: str) -> str:
    """The `note_codes` cell for an old `notes` cell. A sentence that mammocast never wrote has no code."""
    return " | ".join(
        next((code for pattern, code in _CODES.items() if re.search(pattern, note)), "")
        for note in notes.split(" | ")
    )
