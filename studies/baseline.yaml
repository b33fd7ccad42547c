# Cue3D's Table 1: every score of the seven generators on unchanged images.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
  - {folder: ../data/toys4k, drop_trivial: true, per_category: 10, limit: 500}
lighting: ../data/hdri
models: [lgm, openlrm, crm, sf3d, instantmesh, hunyuan3d2, trellis]
cues: [repeat]
metrics: [geometry, volume, appearance, visible, symmetry, diagnostics]
