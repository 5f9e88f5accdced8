"""The bundled catalog. `docs/reference/storage.md` explains the layout and the rules.

Commands and the server import from here alone: the service, and the values that it takes and gives.
"""

import lazy_loader

# The names are in the stub beside this file, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
