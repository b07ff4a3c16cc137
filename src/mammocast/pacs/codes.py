"""The codes of why a study that was asked for was not fetched."""

from mammocast.notes import Code


class FetchCode(Code):
    """Why a row of a list of studies gave no exam."""

    NOT_FOUND = "not_found", "The PACS has no study with the row's identifiers"
    AMBIGUOUS_STUDY = "ambiguous_study", "The row's identifiers fit several exams, or contradict the PACS"
    NOT_SEARCHABLE = "not_searchable", "The row has no identifier that a PACS can be asked for"
    NO_MAMMOGRAMS = "no_mammograms", "The study holds no mammogram for presentation"
    NOT_FETCHED = "not_fetched", "The PACS did not deliver the whole study. The next run tries again"
