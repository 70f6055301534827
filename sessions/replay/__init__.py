"""Playing stored sessions again, with models in chosen seats."""
