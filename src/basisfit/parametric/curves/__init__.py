"""The constants of many curves of one formula, found together."""
