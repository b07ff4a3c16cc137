"""The sections of `evaluate readers`: radiologists alone, in panels, and against models."""
