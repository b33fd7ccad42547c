"""The built-in cues. Each module registers its own."""
