"""Runs a plan: finds what is missing from the cache, makes it, and collects the rows."""
