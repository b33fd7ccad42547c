name: openlrm
kind: generator
summary: A transformer that regresses a triplane radiance field
family: regression
version: 1
gpu: true
gpu_memory_gb: 20
view_aligned: true
options:
  fill: 0.8 # the object's share of the frame, as in upstream's demo
  source_size: 336 # 224 for the small checkpoints, 448 for the large
  camera_distance: 2.0
  mesh_size: 384
  threshold: 3.0
licence: Apache-2.0 (code), CC BY-NC 4.0 (weights)
licence_limits:
  - The weights are for non-commercial research only.
  - Parts of the renderer are under NVIDIA's own licence.
upstream:
  repository: https://github.com/3DTopia/OpenLRM
  commit: 03465ae7a891ecac215d52fc5bbbbf050ccd1da6
weights:
  - {repo: zxhezexin/openlrm-mix-base-1.1}
