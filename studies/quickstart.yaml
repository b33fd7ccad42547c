# Needs no download, no GPU and no Docker: the objects and skies are made by code, and both models run on the CPU.
objects:
  - {procedural: 12}
resolution: 256
models: [sixview, inflate]
cues: [silhouette/weak, silhouette/strong, occlusion/strong, continuity/10, texture/gray, shading/gray]
