"""What is wrong now, and what has gone wrong or recovered since a place in the feed."""
