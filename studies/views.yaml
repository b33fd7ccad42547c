# Table 1 of the supplement to "Direct and Explicit 3D Generation from a Single Image": how well the truth's own colour
# and depth views rebuild it, by their number. It needs Open3D and no model. See docs/ceiling.md.
objects: # any folders of meshes; the paper drew 1,000 from Objaverse
  - {folder: ../data/gso}
  - {folder: ../data/toys}
resolution: 512 # of the views that are fused
ceiling: [4, 6, 8, 14]
models: []
cues: []
metrics: [geometry, volume, appearance]
scoring:
  align: none # the fused mesh is in the truth's frame already
  points: 1000000 # with the usual 10,000 the floor would hide the steps after 6 views
  resolution: 256 # of the image scores, whose LPIPS takes most of the time on a CPU
