# Cue3D's Table 10: how much a mean moves when the cameras are drawn again.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
lighting: ../data/hdri
views: 3
models: [sf3d, instantmesh, trellis]
cues: [repeat]
metrics: [geometry]
