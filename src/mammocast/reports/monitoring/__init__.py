"""The drift report: its page, its charts and its tables."""
