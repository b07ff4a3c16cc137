"""The codes of the notes that only the service makes."""

from mammocast.notes import Code


class ServiceCode(Code):
    """Notes on results of the service."""

    EXPIRED = "expired", "The image was deleted once the service had kept it long enough"
    EARLIER_BREAST = (
        "earlier_breast",
        "One breast's score is from an earlier result, whose images have expired",
    )
    OUTDATED_RESULT = (
        "outdated_result",
        "The study has changed since this result, and could not be scored again",
    )
    PRIORS_NOT_FETCHED = "priors_not_fetched", "The PACS could not be asked for the patient's earlier exams"
    FACTORS_NOT_USED = "factors_not_used", "The risk factors that were sent do not fit this exam"
