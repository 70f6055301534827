"""The exceptions whose messages are meant for a user."""

from collections.abc import Mapping


class InputError(Exception):
    """Input that cannot be used, or an action that is not allowed now. The message names the cause."""


class SettingsError(InputError):
    """Settings that cannot be used, with what is wrong by field."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(f"{field}: {problem}" for field, problem in problems.items()))
        self.problems = dict(problems)


def causes(error: BaseException | None) -> list[BaseException]:
    """The error, then its cause, and so on."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain
