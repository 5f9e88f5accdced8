"""For plugin authors: each function runs a plugin, and fails if it breaks the contract."""

from ingest.testing.contract import check_sink, check_source, check_transformer
from ingest.testing.golden import assert_golden
from ingest.testing.reader import check_reader

__all__ = ["assert_golden", "check_reader", "check_sink", "check_source", "check_transformer"]
