"""The codes of what headers and grouping say about files and exams."""

from mammocast.notes import Code


class FileCode(Code):
    """Why a file was skipped before its pixels were looked at."""

    DAMAGED = "damaged", "The file is cut short, cannot be opened or cannot be decoded"
    NOT_AN_IMAGE = "not_an_image", "A table, an index, a report or another file that holds no image"
    OTHER_MODALITY = "other_modality", "A DICOM image that is not a mammogram"
    OWN_RESULT = "own_result", "A DICOM result that mammocast wrote"
    UNSUPPORTED = "unsupported", "An encoding or container that mammocast does not read"
    OVER_LIMIT = "over_limit", "Larger than one of the stated limits"
    NOT_SCREENING = "not_screening", "A mammogram that is not a screening view for presentation"
    OTHER_VIEW = "other_view", "A view that is neither CC nor MLO"
    UNIDENTIFIED = "unidentified", "Its exam, side or view is not given, or is given in two ways"
    CONFLICTING_PATIENTS = "conflicting_patients", "Its study holds the images of more than one patient"
    COPY = "copy", "A copy of another file"


class ExamCode(Code):
    """Notes on an exam that hold whichever models are run."""

    PHANTOM = "phantom", "The exam is synthetic"
    DOUBTFUL_SIDE = "doubtful_side", "An image is stored as the other breast would hang"
