"""How each database's own catalog is asked about its tables."""
