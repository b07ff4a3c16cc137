"""Labelled images, boxes and follow-up to train on, and importers of public data sets."""
