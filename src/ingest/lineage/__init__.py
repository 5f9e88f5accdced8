"""Turns SQL into lineage, and a log of executed SQL into lineage and usage.

Start with `trace_query` for a view or a report, and with `QueryLog` for a query history. Nothing
here connects to a database.
"""

import lazy_loader

# The names are in the stub beside this file, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
