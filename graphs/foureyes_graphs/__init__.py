"""The agent: its state, nodes, prompts, model and history. Private to foureyes."""
