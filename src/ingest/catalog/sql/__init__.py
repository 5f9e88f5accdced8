"""The catalog as a few flat tables, which DuckDB queries, and the reports over them."""
