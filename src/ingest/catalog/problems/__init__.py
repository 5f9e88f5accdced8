"""What is wrong now, and what has gone wrong or recovered since a place in the feed."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
