"""Lets the program run as `python -m ingest`."""

from ingest.cli import program

program()
