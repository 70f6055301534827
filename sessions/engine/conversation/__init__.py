"""Conversations: steps in which a group writes freely until the time is up or the game ends it."""
