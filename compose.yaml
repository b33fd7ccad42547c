# docker compose up                        the CPU models
# docker compose --profile trellis up      those, and one more model or editor
# docker compose --profile generators up   those, and all seven GPU generators
#
# Some GPU models limit their use, or have gated weights. Read `harness models NAME` before you build one.
# docs/models.md lists the variables.
name: cuescope

x-server: &server
  pull_policy: never # these names are ours only on this machine
  init: true
  environment:
    CUESCOPE_HOST: 0.0.0.0 # inside the container; its port is published on loopback alone
    CUESCOPE_ALLOW_INSECURE: "1"
    HF_TOKEN:
    HF_ENDPOINT:
    HF_HUB_OFFLINE:
  volumes: ["weights:/weights"]

x-gpu-server: &gpu-server
  <<: *server
  shm_size: 2g
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, device_ids: ["${CUESCOPE_GPU:-0}"], capabilities: [gpu]}]

x-cpu-arguments: &cpu-arguments
  BASE: ${CUESCOPE_BASE:-python:3.11-slim-bookworm}

x-gpu-arguments: &gpu-arguments
  TORCH_CUDA_ARCH_LIST:

services:
  inflate:
    <<: *server
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/inflate
    build: {context: ., dockerfile: model_images/inflate/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50051}:50051"]

  relief:
    <<: *server
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/relief
    build: {context: ., dockerfile: model_images/relief/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50052}:50051"]

  filter:
    <<: *server
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/filter
    build: {context: ., dockerfile: model_images/filter/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50053}:50051"]

  sixview:
    <<: *server
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/sixview
    build: {context: ., dockerfile: model_images/sixview/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50055}:50051"]

  sixview-robust:
    <<: *server
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/sixview-robust
    build: {context: ., dockerfile: model_images/sixview-robust/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50056}:50051"]

  retrieve:
    <<: *server
    profiles: [retrieve]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/retrieve
    build: {context: ., dockerfile: model_images/retrieve/Dockerfile, args: *cpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50054}:50051"]
    command: [--gallery=/gallery]
    volumes:
      - weights:/weights
      # First: harness gallery --out runs/gallery
      - type: bind
        source: ${CUESCOPE_GALLERY_FOLDER:-./runs/gallery}
        target: /gallery
        read_only: true
        bind: {create_host_path: false}

  openlrm:
    <<: *gpu-server
    profiles: [openlrm, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/openlrm
    build: {context: ., dockerfile: model_images/openlrm/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50061}:50051"]

  sf3d:
    <<: *gpu-server
    profiles: [sf3d, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/sf3d
    build: {context: ., dockerfile: model_images/sf3d/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50062}:50051"]

  crm:
    <<: *gpu-server
    profiles: [crm, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/crm
    build: {context: ., dockerfile: model_images/crm/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50063}:50051"]

  lgm:
    <<: *gpu-server
    profiles: [lgm, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/lgm
    build: {context: ., dockerfile: model_images/lgm/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50064}:50051"]

  instantmesh:
    <<: *gpu-server
    profiles: [instantmesh, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/instantmesh
    build: {context: ., dockerfile: model_images/instantmesh/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50065}:50051"]

  trellis:
    <<: *gpu-server
    profiles: [trellis, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/trellis
    build: {context: ., dockerfile: model_images/trellis/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50066}:50051"]

  hunyuan3d2:
    <<: *gpu-server
    profiles: [hunyuan3d2, generators]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/hunyuan3d2
    build: {context: ., dockerfile: model_images/hunyuan3d2/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50067}:50051"]

  csgo:
    <<: *gpu-server
    profiles: [csgo, editors]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/csgo
    build: {context: ., dockerfile: model_images/csgo/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50071}:50051"]

  delight:
    <<: *gpu-server
    profiles: [delight, editors]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/delight
    build: {context: ., dockerfile: model_images/delight/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50072}:50051"]

  edges:
    <<: *gpu-server
    profiles: [edges, editors]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/edges
    build: {context: ., dockerfile: model_images/edges/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50073}:50051"]

  flux:
    <<: *gpu-server
    profiles: [flux, editors]
    image: ${CUESCOPE_IMAGE_PREFIX:-cuescope}/flux
    build: {context: ., dockerfile: model_images/flux/Dockerfile, args: *gpu-arguments}
    ports: ["127.0.0.1:${CUESCOPE_PUBLISH-50074}:50051"]

volumes:
  weights:
    name: ${CUESCOPE_WEIGHTS_VOLUME:-cuescope-weights}
