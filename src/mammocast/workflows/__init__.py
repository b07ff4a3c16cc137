"""The Python API: one short file for each command."""
