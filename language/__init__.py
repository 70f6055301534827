"""The embedder, the chat client and the spaCy pipeline, with no Django."""
