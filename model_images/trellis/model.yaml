name: trellis
kind: generator
summary: Generates sparse voxel latents by rectified flow, and decodes them to a mesh
family: native 3D
version: 1
gpu: true
gpu_memory_gb: 16
timeout: 1200
options:
  structure_sampler: {} # steps and cfg_strength, in place of those that come with the weights
  latent_sampler: {}
  simplify: 0.95 # the share of faces to drop
  texture_size: 1024
licence: MIT (weights and most code)
licence_limits:
  - The Gaussian rasteriser, which the image compiles, is under Inria's licence, for non-commercial use.
  - nvdiffrast, which the image compiles, is under NVIDIA's licence, for non-commercial use.
  - FlexiCubes has terms of its own, and igraph and pymeshfix are under the GPL.
upstream:
  repository: https://github.com/microsoft/TRELLIS
  commit: 442aa1e1afb9014e80681d3bf604e8d728a86ee7
weights:
  - {repo: microsoft/TRELLIS-image-large, revision: 25e0d31ffbebe4b5a97464dd851910efc3002d96}
