"""The codes of what the pixels say about an image."""

from mammocast.notes import Code


class PictureCode(Code):
    """Why a decoded picture was skipped."""

    BLANK = "blank", "The picture shows no breast"
    COLOUR = "colour", "A colour picture"
    NEGATIVE = "negative", "The air in the picture is white, and no tag declares it"
    THUMBNAIL = "thumbnail", "The picture is too small to read"
