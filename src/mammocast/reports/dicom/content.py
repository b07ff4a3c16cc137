"""Content items that both structured reports use."""

from highdicom import sr
from pydicom import Dataset

from mammocast.exams.exam import Laterality
from mammocast.reports.dicom.document import plain

CONTAINS, PROPERTY, INFERRED = "CONTAINS", "HAS PROPERTIES", "INFERRED FROM"
MODIFIER, ACQUISITION, SELECTED = "HAS CONCEPT MOD", "HAS ACQ CONTEXT", "SELECTED FROM"
OBSERVATION = "HAS OBS CONTEXT"
PERCENT = sr.CodedConcept("%", "UCUM", "Percent")
MILLIMETRES = sr.CodedConcept("mm", "UCUM", "millimeter")
LONG_AXIS = sr.CodedConcept("103339001", "SCT", "Long Axis")
BREASTS = {
    Laterality.LEFT: sr.CodedConcept("80248007", "SCT", "Left breast"),
    Laterality.RIGHT: sr.CodedConcept("73056007", "SCT", "Right breast"),
}


def holding(parent: Dataset, *children: Dataset) -> Dataset:
    """Give a content item its children, and return it.

    They are not assigned, since highdicom's items refuse children that only refer to another.
    """
    if children:
        parent.add_new("ContentSequence", "SQ", list(children))
    return parent


def container(name: sr.CodedConcept, relation: str, *children: Dataset) -> Dataset:
    return holding(sr.ContainerContentItem(name, False, relationship_type=relation), *children)


def text_item(name: sr.CodedConcept, text: str, relation: str) -> Dataset:
    return sr.TextContentItem(name, plain(text), relation)


def library_entry(header: Dataset, frame: int | None = None) -> Dataset:
    """An entry of an image library has no name."""
    unnamed = sr.CodedConcept("260753009", "SCT", "Source")
    entry = sr.ImageContentItem(unnamed, header.SOPClassUID, header.SOPInstanceUID, frame, None, CONTAINS)
    del entry.ConceptNameCodeSequence
    return entry
