name: retrieve
kind: generator
summary: Returns the gallery's nearest object by DINOv2 features
family: control
version: 1
embedded: true
gallery: true
timeout: 60
load_timeout: 14400 # it looks at every view of the gallery
licence: Apache-2.0 (weights)
weights:
  - {repo: facebook/dinov2-small, revision: ed25f3a31f01632728cabb09d1542f84ab7b0056}
