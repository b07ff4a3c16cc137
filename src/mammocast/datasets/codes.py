"""The codes of why an image takes no part in training."""

from mammocast.notes import Code


class TrainingCode(Code):
    """Why an image was left out of a training run or an import."""

    NO_LABEL = "no_label", "The image or its exam lacks the label, follow-up or risk factor that is needed"
    BAD_ANNOTATION = "bad_annotation", "A box or mask is missing, or does not fit the image"
    NOT_LISTED = "not_listed", "The file has boxes, but is not in the image table"
    NOT_DRAWN = "not_drawn", "No stage of the training could use the image"
