"""One module to a command. Each imports what it needs inside `run`, so that the others start quickly."""
