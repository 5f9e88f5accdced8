"""The change feed, its named readers, and the messages that wait to be sent."""
