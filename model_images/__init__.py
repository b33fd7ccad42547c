"""One folder for each model or editor that the harness knows."""
