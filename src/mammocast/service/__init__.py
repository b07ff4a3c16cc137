"""Scoring beside a PACS: DICOM networking, HTTP, and a queue that loses nothing."""
