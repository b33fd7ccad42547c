# Cue3D's Table 7: the type of light, and highlights.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
lighting: ../data/hdri
models: [openlrm, crm, sf3d, instantmesh, hunyuan3d2, trellis]
cues: [repeat, lighting]
metrics: [geometry]
