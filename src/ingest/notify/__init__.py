"""Notifications: from the catalog's news to people and webhooks."""
