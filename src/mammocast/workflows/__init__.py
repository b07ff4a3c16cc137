"""Whole jobs, joining the other packages: the Python API."""
