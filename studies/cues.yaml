# Cue3D's Figure 5 and Tables 3, 5 and 6: all cues.
# Needs the data in ../data (see docs/paper.md) and an NVIDIA GPU. It has not been run with real weights.
objects:
  - {folder: ../data/gso, drop_trivial: true, per_category: 40, limit: 412}
  - {folder: ../data/toys4k, drop_trivial: true, per_category: 10, limit: 500}
lighting: ../data/hdri
textures: ../data/textures
styles: ../data/styles
models: [lgm, openlrm, crm, sf3d, instantmesh, hunyuan3d2, trellis]
cues:
  - repeat
  - style
  - texture
  - shading/original
  - shading/checker
  - shading/perlin
  - shading/photo
  - shading/gray
  # A black rim vanishes in a model that composites on black, so both colours run.
  - {cue: silhouette, rim: [black, white]}
  - occlusion
  - edges/canny
  - edges/hed
  - edges/lineart
  - edges/pidi
  - edges/soft
  - perspective
  - continuity
  - shape
metrics: [geometry]
keep_meshes: 0.05
