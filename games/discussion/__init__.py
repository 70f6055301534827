"""The discussion game: a group talks freely about a topic or a task, with or without a mediator."""
