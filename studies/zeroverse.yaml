# Cue3D's Tables 2, 8 and 9: shapes without meaning, beside those with. The paper does not say how many it used.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {zeroverse: 500, textures: ../data/textures}
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
  - {folder: ../data/toys4k, drop_trivial: true, per_category: 10, limit: 500}
lighting: ../data/hdri
models: [lgm, openlrm, crm, sf3d, instantmesh, hunyuan3d2, trellis]
cues: []
metrics: [geometry, volume, appearance, visible, symmetry, diagnostics]
