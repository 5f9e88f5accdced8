"""Staging runs and pushes, and storing them."""
