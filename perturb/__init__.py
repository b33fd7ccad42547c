"""The cues: each changes a scene or an image."""
