"""The reports, each a query over the flat tables."""
