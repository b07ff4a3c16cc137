"""The codes of what models say about images, about exams and about themselves."""

from mammocast.notes import Code


class RefusalCode(Code):
    """Why a model did not use an image."""

    KIND_REFUSED = "kind_refused", "The model does not take this kind of image"
    REAL_EXAM_REFUSED = "real_exam_refused", "The model learned on phantoms, and this is a real exam"
    BIT_DEPTH = "bit_depth", "A picture file whose values do not span 16 bits, which risk needs"
    TOO_COARSE = "too_coarse", "The picture's resolution is too low for the model"
    OTHER_EXPOSURE = "other_exposure", "The model takes one image of each view, and preferred another"
    NOT_USED = "not_used", "No model needed the image"
    NOT_FINITE = "not_finite", "The model's output for this image was not a number between 0 and 1"
    BAD_BOX = "bad_box", "The detector gave a box outside the image, or with its edges out of order"
    MODEL_FAILED = "model_failed", "The model raised an exception on this exam. The next run tries it again"


class ModelCode(Code):
    """Notes that a model puts on an exam."""

    NO_DETECTION_SCORE = "no_detection_score", "A breast was imaged but could not be scored"
    NO_RISK = "no_risk", "The risk model lacks one of the four views, or risk factors that it needs"
    MODEL_NOT_INSTALLED = "model_not_installed", "A task's default model is not installed"
    ONE_BREAST = "one_breast", "Only one breast was imaged"
    NO_VOLUME_TRAINING = "no_volume_training", "The detector learned from no whole volume"
    NO_FACTORS_USED = "no_factors_used", "The risk model uses no risk factors"
    FACTORS_PREDICTED = "factors_predicted", "All risk factors were predicted from the images"
    FACTORS_GIVEN = "factors_given", "Some or all risk factors were given"
    NO_FACTOR_ROW = "no_factor_row", "The risk-factor table has no row for the exam"
    PRIORS_USED = "priors_used", "The risk used earlier exams"
    NO_PRIORS = "no_priors", "The risk model can use earlier exams, but had none"
    SUBSTITUTE_VIEW = "substitute_view", "A synthetic image or a volume stood in for a digital view"
    LOW_RESOLUTION = "low_resolution", "An image is much coarser than those that the model learned from"
    PICTURE_CONVERTED = "picture_converted", "An image was brought to the form that the model learned from"
    TISSUE_UNSEEN = "tissue_unseen", "Part of a breast lies outside the window that the model sees"
    OTHER_DEVICE = "other_device", "The device is not one that the model learned from"
    PHANTOM_MODEL = "phantom_model", "The model learned on phantoms, and is a demonstration"
    UNVERIFIED_WEIGHTS = "unverified_weights", "The imported weights are not the published files"
    UNCHECKED_INSTALL = "unchecked_install", "The weights were not checked on their publisher's demo exam"
    UNINFORMATIVE = "uninformative", "The risk model could not rank its development patients"


class LimitationCode(Code):
    """The limitations on a model's card."""

    STATED = "stated", "Stated by the model's maker. Models that are derived from it keep it"
    CALIBRATION = "calibration", "Concerns the calibration. A new calibration replaces it"
    THRESHOLD = "threshold", "Concerns the operating point. A new threshold replaces it"
    SHARED_ROLES = "shared_roles", "The 2D networks also score kinds of image that they did not learn from"
    NO_ADVERSARY = "no_adversary", "No adversary was trained, so the risk may depend on the device"
