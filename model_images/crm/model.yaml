name: crm
kind: generator
summary: Diffuses six orthographic views, and reconstructs from them with a U-Net
family: multi-view
version: 1
gpu: true
gpu_memory_gb: 16
view_aligned: true
options:
  fill: 0.85 # the object's share of the frame; upstream does not crop
  steps: 50
  guidance: 5.0
licence: MIT (code); that of the weights is unconfirmed
licence_limits:
  - nvdiffrast, which the image compiles, is under NVIDIA's licence, for non-commercial use.
upstream:
  repository: https://github.com/thu-ml/CRM
  commit: 4964e36a593070a3045eb0f300935a771ff5c172
weights:
  - {repo: Zhengyi/CRM}
