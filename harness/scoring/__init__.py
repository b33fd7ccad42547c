"""`harness score`: ready meshes against their truths, outside any study."""
