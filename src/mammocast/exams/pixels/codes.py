"""The codes of what the pixels say about an image."""

from mammocast.notes import Code


class PictureCode(Code):
    """Why a decoded picture was skipped."""

    BLANK = "blank", "The picture shows no breast"
    CLIPPED = "clipped", "Much of the breast is stored as plain white, so its tissue is lost"
    COLOUR = "colour", "A colour picture"
    COVERED = "covered", "Burnt-in text, a painted box or blank rows hide part of the breast"
    IMPLANT = "implant", "The picture shows a breast implant that no tag declares"
    NEGATIVE = "negative", "The air in the picture is white, and no tag declares it"
    NOT_A_MAMMOGRAM = "not_a_mammogram", "The picture shows something other than a mammogram"
    SIDEWAYS = "sideways", "The chest wall is at the top or bottom, and no tag says which way is up"
    THUMBNAIL = "thumbnail", "The picture is too small to read"
    UNKNOWN_FIELD = "unknown_field", "Risk needs the detector's whole field, whose edges padding hides"
    UNUSABLE_TABLE = "unusable_table", "Risk needs the file's VOI table, which clips the breast"


class MendingCode(Code):
    """Notes on an exam about what was mended in its pictures before they were scored."""

    PADDING_REMOVED = "padding_removed", "Padding round a picture was cut off"
    TEXT_REMOVED = "text_removed", "Text that was burnt onto the breast was filled in from its surroundings"
    WINDOW_REPLACED = "window_replaced", "The file's window or VOI table hid the tissue, and was not used"
