"""Meshes, cameras, data sets, lighting and renderers."""
