"""The words that tables use for a value that is missing."""

_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "unknown", "unk", "-", "?", ".", "nat"}


def is_missing(cell: str) -> bool:
    """Whether a cell spells out that it has no value."""
    return cell.casefold() in _MISSING
