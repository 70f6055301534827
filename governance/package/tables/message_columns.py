"""The columns that the transcript and the model calls gain in a study with conversations."""

from governance.package.columns import Column

REPEAT = "0 for the player's own turn in a conversation, and from 1 for their messages and calls to speak."
OF_MESSAGES = [
    Column("alias", "The name under which the others saw the player's messages.", None),
    Column("message", "The message's number in its session, from 1; missing means that the row is no message."),
    Column("seen", "The number of the last message that its author had seen; 0 means none."),
    Column("repeat", REPEAT),
]
# In a study with conversations, these columns have more to say.
IN_CONVERSATIONS = {
    "seconds": "From the turn's opening to its answer, or from the conversation's opening to the message.",
    "payoff": "What the turn earned. For a conversation it is on only one of the player's rows, so that it adds up.",
}
ASKINGS = {
    "answered": "It wrote a message or made its decision",
    "passed": "It chose silence",
    "failed": "It gave no usable reply",
    "cancelled": "The talk moved on or ended first",
    "missed": "Its time ran out",
    "open": "It is still being asked",
    "waiting": "It is to be asked later",
}
OF_CALLS_TO_SPEAK = [
    Column("repeat", REPEAT, "turn__repeat"),
    Column("turn_status", "What came of asking the agent, over all attempts.", "turn__status", categories=ASKINGS),
    Column("message", "The number of the message that the reply became; missing means none.", "turn__message"),
    Column("seen", "The number of the last message in the prompt; 0 means none.", "turn__seen"),
]
