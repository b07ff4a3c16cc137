"""Seeded synthetic exams with known truth, written as real DICOM."""
