# The README's picture: harness preview docs/images/conditions.yaml --columns 7 --out docs/images/conditions.png
objects: [{procedural: [duck]}]
models: []
cues:
  - texture/checker
  - texture/gray
  - shading/baked
  - shading/gray
  - lighting/directional_specular
  - perspective/orthographic
  - silhouette/medium
  - silhouette/blocky_strong
  - occlusion/medium
  - edges/canny
  - continuity/20
  - filter/pointillism
  - shape/top_bottom
