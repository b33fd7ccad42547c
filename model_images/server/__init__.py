"""The runtime in every model image."""
