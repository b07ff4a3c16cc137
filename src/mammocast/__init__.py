"""Cancer detection and five-year risk from mammograms, for research."""
