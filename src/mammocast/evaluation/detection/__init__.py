"""The sections of `evaluate detection`, after Lotter et al. 2021."""
