"""Blender, which runs in a Python environment of its own."""
