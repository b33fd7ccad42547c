"""Scores that need a pretrained network."""
