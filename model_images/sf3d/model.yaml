name: sf3d
kind: generator
summary: Stable Fast 3D, which regresses a mesh with a de-lit texture
family: regression
version: 1
gpu: true
gpu_memory_gb: 6
view_aligned: true
options:
  fill: 0.85 # the object's share of the frame
  texture_size: 1024
licence: Stability AI Community License
licence_limits:
  - Commercial use needs registration, and yearly revenue under USD 1 million.
upstream:
  repository: https://github.com/Stability-AI/stable-fast-3d
  commit: ff21fc491b4dc5314bf6734c7c0dabd86b5f5bb2
weights:
  - {repo: stabilityai/stable-fast-3d, revision: f0c9a8ffd62cb1bbc8a7a53c9f87a0be1b6be778, gated: true}
