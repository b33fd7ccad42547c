"""Code that adapters share. It is part of every model's identity."""
