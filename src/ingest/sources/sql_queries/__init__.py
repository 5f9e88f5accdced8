"""Reads a file of executed SQL."""
