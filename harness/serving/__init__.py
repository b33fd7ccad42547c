"""Finding, starting and calling the servers of models."""
