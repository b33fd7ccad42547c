name: flux
kind: editor
summary: FLUX.1 [dev] with a ControlNet, which shades line art
family: shading
version: 1
gpu: true
gpu_memory_gb: 40
load_timeout: 14400
options:
  prompt: a 3D render of a single object with realistic shading and texture, on a plain white background
  invert: true # give the ControlNet white lines on black, as the line art detector makes them
  controlnet_scale: 0.6
  guidance: 3.5
  steps: 28
  size: 1024 # a multiple of 16
licence: FLUX.1 [dev] Non-Commercial License
licence_limits:
  - The weights are for non-commercial use.
upstream:
  repository: https://github.com/huggingface/diffusers
  release: 0.33.1
weights:
  - {repo: black-forest-labs/FLUX.1-dev, revision: 3de623fc3c33e44ffbe2bad470d0f45bccf2eb21, gated: true}
  - {repo: promeai/FLUX.1-controlnet-lineart-promeai}
