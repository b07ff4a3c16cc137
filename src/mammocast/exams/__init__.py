"""The nouns (image, exam, finding, result) and reading exams from DICOM and picture files."""
