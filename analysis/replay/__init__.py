"""The result and the report of a replay, from tables alone."""
