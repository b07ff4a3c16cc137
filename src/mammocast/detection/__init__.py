"""Cancer detection after Lotter et al. 2021."""
