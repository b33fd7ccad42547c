name: delight
kind: editor
summary: Hunyuan3D-2's de-lighting model, which takes shadows and highlights out of an image
family: de-lighting
version: 1
gpu: true
gpu_memory_gb: 6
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
