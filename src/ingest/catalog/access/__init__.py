"""Tokens, sign-ins, and what people do in the portal."""
