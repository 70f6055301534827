"""The reference game: a director describes one of the figures, and the matchers pick it."""
