"""The one exception whose message is meant for a user."""


class InputError(Exception):
    """Input that cannot be used, or an action that is not allowed now. The message names the cause."""
