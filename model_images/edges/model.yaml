name: edges
kind: editor
summary: The HED, line art and PiDiNet edge detectors
family: edges
version: 1
gpu: true
gpu_memory_gb: 2
timeout: 120
options:
  detector: hed # hed, lineart or pidi
  size: 512 # of the image that the detector sees
licence: Apache-2.0 (code); those of the weights are unconfirmed
licence_limits:
  - Check PiDiNet's own terms before commercial use.
upstream:
  repository: https://github.com/huggingface/controlnet_aux
  release: 0.0.10
weights:
  - {repo: lllyasviel/Annotators, revision: 982e7edaec38759d914a963c48c4726685de7d96}
