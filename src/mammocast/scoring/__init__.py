"""Exams in, results out."""
