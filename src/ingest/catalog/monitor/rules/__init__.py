"""Judges entities by the rules that a project declares."""
