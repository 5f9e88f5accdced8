"""Statistics of a table's rows, for any source that can run a query."""
