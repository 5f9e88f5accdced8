"""What people do to the catalog: edit, delete, prune, declare types and copy."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
