"""Watching a programme's results for drift, month by month, without outcomes."""
