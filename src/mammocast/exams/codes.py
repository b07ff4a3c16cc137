"""The codes of what headers and grouping say about files and exams."""

from mammocast.notes import Code


class FileCode(Code):
    """Why a file was skipped, other than for what its own picture shows."""

    DAMAGED = "damaged", "The file is cut short, cannot be opened or cannot be decoded"
    CHANGED = "changed", "The file was replaced or changed after its header had been read"
    NOT_AN_IMAGE = "not_an_image", "A table, an index, a report or another file that holds no image"
    OTHER_MODALITY = "other_modality", "A DICOM image that is not a mammogram"
    OWN_RESULT = "own_result", "A DICOM result that mammocast wrote"
    UNSUPPORTED = "unsupported", "An encoding or container that mammocast does not read"
    OVER_LIMIT = "over_limit", "Larger than one of the stated limits"
    NOT_SCREENING = "not_screening", "A mammogram that is not a screening view for presentation"
    OTHER_VIEW = "other_view", "A view that is neither CC nor MLO"
    UNIDENTIFIED = "unidentified", "Its exam, side or view is not given, or is given in two ways"
    CONFLICTING_PATIENTS = "conflicting_patients", "Its study holds the images of more than one patient"
    MIXED_EXAMS = "mixed_exams", "Its exam cannot be told apart from another woman's or another visit's"
    INCOMPLETE_VOLUME = (
        "incomplete_volume",
        "A slice of a volume whose slices are missing or in no known order",
    )
    COPY = "copy", "A copy of another file"
    SAME_PICTURE = "same_picture", "Its exam has one picture under two sides or views"
    MIXED_SIDES = "mixed_sides", "Its exam has images of both breasts labelled as one side"


class ExamCode(Code):
    """Notes on an exam that hold whichever models are run."""

    PHANTOM = "phantom", "The exam is synthetic"
    DOUBTFUL_SIDE = "doubtful_side", "An image is stored as the other breast would hang"
    MISSING_VIEW = "missing_view", "A breast was scored without one of its two standard views"
    FILE_NOT_SCORED = "file_not_scored", "One of the exam's files could not be used"
    UNREADABLE_NEIGHBOUR = "unreadable_neighbour", "An unreadable file beside the exam's may belong to it"
    SHARED_PATIENT_ID = (
        "shared_patient_id",
        "Several women have its patient id, so nothing is looked up by it",
    )
