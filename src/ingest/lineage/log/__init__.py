"""Turns a log of executed SQL into lineage, queries, operations and usage."""
