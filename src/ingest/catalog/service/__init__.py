"""The catalog's service: its protocol, and the implementation on a database."""
