name: instantmesh
kind: generator
summary: Diffuses six views with Zero123++, and reconstructs from them with a transformer
family: multi-view
version: 1
gpu: true
gpu_memory_gb: 24
options:
  steps: 75
  guidance: 4.0
licence: Apache-2.0 (code and InstantMesh's weights), CC BY-NC 4.0 (Zero123++'s weights)
licence_limits:
  - Zero123++'s weights are for non-commercial use.
  - Some mesh and render files are under NVIDIA's own licence.
  - nvdiffrast, which the image compiles, is under NVIDIA's licence, for non-commercial use.
upstream:
  repository: https://github.com/TencentARC/InstantMesh
  commit: 08822c52fdc399b93ea00e4fa9e596344ed52ccc
weights:
  - {repo: TencentARC/InstantMesh, revision: b785b4ecfb6636ef34a08c748f96f6a5686244d0}
  - {repo: sudo-ai/zero123plus-v1.2, revision: 2da07e89919e1a130c9b5add1584c70c7aa065fd}
