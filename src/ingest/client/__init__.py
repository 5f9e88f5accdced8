"""The Python client of a catalog, with the types of its results and its errors."""

import lazy_loader

# The names are in the stub beside this file, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
