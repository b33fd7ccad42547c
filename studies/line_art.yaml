# Cue3D's Table 4: line art, and line art that FLUX has shaded again.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
lighting: ../data/hdri
models: [instantmesh, sf3d, trellis]
cues: [repeat, edges/lineart, edges/relit]
metrics: [geometry]
