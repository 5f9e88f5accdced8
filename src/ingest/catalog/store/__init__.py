"""The tables, and the databases that hold them."""
