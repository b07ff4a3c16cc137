"""GMIC, the detector that NYU released (Shen et al. 2021). Its code and weights are never bundled."""
