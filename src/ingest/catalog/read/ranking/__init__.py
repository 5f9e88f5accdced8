"""Ranks partial matches: the entities that have some of the words of a search, or like ones."""
