"""What is made, from what, and under which key: the stages, the sources of meshes, and the way of a row."""
