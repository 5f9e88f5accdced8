"""Questions to the catalog. Nothing here writes."""
