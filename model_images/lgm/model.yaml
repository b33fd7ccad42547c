name: lgm
kind: generator
summary: Diffuses four views, predicts Gaussians, and fits a mesh to them
family: multi-view
version: 1
gpu: true
gpu_memory_gb: 10
timeout: 1200
options:
  steps: 30
  guidance: 5.0
licence: MIT (code and LGM's weights); that of ImageDream's weights is unconfirmed
licence_limits:
  - The Gaussian rasteriser, which the image compiles, is under Inria's licence, for non-commercial use.
  - nvdiffrast, which the image compiles, is under NVIDIA's licence, for non-commercial use.
  - Loading ImageDream runs Python code from its Hugging Face repository.
upstream:
  repository: https://github.com/3DTopia/LGM
  commit: fe8d12cff8c827df7bb77a3c8e8b37408cb6fe4c
weights:
  - {repo: ashawkey/LGM}
  - {repo: ashawkey/imagedream-ipmv-diffusers}
