"""Bytes to a typed table: encoding, layout and column kinds."""
