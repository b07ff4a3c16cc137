"""The codes of notes about an exam's reports."""

from mammocast.notes import Code


class ReportCode(Code):
    """Notes that writing the results puts on an exam."""

    NO_DICOM_RESULTS = "no_dicom_results", "DICOM results could not be written for the exam"
