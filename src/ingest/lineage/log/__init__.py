"""From a log of executed SQL to lineage, queries, operations and usage."""
