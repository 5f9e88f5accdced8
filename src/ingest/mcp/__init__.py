"""The catalog's tools for assistants, by the Model Context Protocol."""
