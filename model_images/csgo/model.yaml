name: csgo
kind: editor
summary: CSGO, which redraws an image in the style of an exemplar
family: style
version: 1
gpu: true
gpu_memory_gb: 24
load_timeout: 7200
options:
  prompt: "" # empty for a caption of the image by BLIP
  negative_prompt: text, watermark, lowres, low quality, worst quality, deformed, glitch, low contrast, noisy, saturation, blurry
  content_scale: 0.5
  style_scale: 1.0
  controlnet_scale: 0.6
  guidance: 10.0
  steps: 50
licence: none is granted for the code; that of CSGO's weights is unconfirmed
licence_limits:
  - CSGO's authors reserve all rights, so do not pass this image on.
  - Stable Diffusion XL is under the CreativeML Open RAIL++-M licence, which restricts some uses.
upstream:
  repository: https://github.com/instantX-research/CSGO
  commit: fefec09cf680d9796b92a64282ceb12501b9f977
weights:
  - {repo: InstantX/CSGO}
  - {repo: stabilityai/stable-diffusion-xl-base-1.0, revision: 462165984030d82259a11f4367a4eed129e94a7b}
  - {repo: madebyollin/sdxl-vae-fp16-fix, revision: 207b116dae70ace3637169f1ddd2434b91b3a8cd}
  - {repo: h94/IP-Adapter, revision: 018e402774aeeddd60609b4ecdb7e298259dc729}
  - {repo: TTPlanet/TTPLanet_SDXL_Controlnet_Tile_Realistic}
  - {repo: Salesforce/blip-image-captioning-large, revision: 353689b859fcf0523410b1806dace5fb46ecdf41}
