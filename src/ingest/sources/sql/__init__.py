"""Sources for SQL databases, with a way of its own for each dialect that has a fast one."""
