"""Five-year risk after Yala et al. 2021 (Mirai)."""
