"""The settings that every game with a conversation has."""

from studies.schema import RoleSettings, setting

FEWEST_ABSENT_SECONDS = 10  # An open page is heard from every two seconds.


class TalkSettings(RoleSettings):
    untold = (*RoleSettings.untold, "max_messages", "max_calls", "lull_seconds")

    max_characters: int = setting(500, "Conversation", "Longest message", "In characters.", ge=20, le=4000)
    max_messages: int = setting(
        40, "Conversation", "Messages of an agent", "The most that one agent writes in a conversation.", ge=1, le=1000
    )
    max_calls: int = setting(
        120, "Conversation", "Calls for an agent", "How often it may be asked in a conversation.", ge=1, le=3000
    )
    lull_seconds: float = setting(
        20, "Conversation", "Seconds of a lull", "After this much silence, agents are asked again.", ge=1, le=3600
    )
    absent_seconds: float = setting(
        90,
        "Conversation",
        "Seconds until absent",
        "A person whose page is gone for this long is dropped.",
        ge=FEWEST_ABSENT_SECONDS,
        le=10**6,
    )
