"""The lobby, the engine, the games and the agents."""
