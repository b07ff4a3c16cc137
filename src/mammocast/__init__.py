"""Cancer detection and five-year risk from mammograms, for research."""

import lazy_loader

# `__init__.pyi` lists the public names. Each is imported on first use, so that `--help` stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
