"""Threads on assets and columns, and the people who follow assets."""
