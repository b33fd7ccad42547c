name: hunyuan3d2
kind: generator
summary: Generates a shape by flow matching, and paints it from six diffused views
family: native 3D
version: 1
gpu: true
gpu_memory_gb: 16
timeout: 1800
load_timeout: 7200
options:
  steps: 50
  guidance: 5.0
  octree_resolution: 384
  faces: 40000 # the most that are kept
  paint: true # false gives the same shape, bare and sooner
licence: Tencent Hunyuan 3D 2.0 Community License
licence_limits:
  - The licence grants nothing in the EU, the UK or South Korea, and that covers using or showing outputs there.
  - Outputs may not be used to improve other AI models.
  - Above 1 million monthly users, a separate licence is needed.
upstream:
  repository: https://github.com/Tencent-Hunyuan/Hunyuan3D-2
  commit: f8db63096c8282cb27354314d896feba5ba6ff8a
weights:
  - {repo: tencent/Hunyuan3D-2, revision: 9cd649ba6913f7a852e3286bad86bfa9a2d83dcf}
