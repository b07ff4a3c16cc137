"""The sections of `evaluate risk`, after Yala et al. 2021."""
