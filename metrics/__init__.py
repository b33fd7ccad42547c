"""Scores of a predicted mesh against the truth."""
