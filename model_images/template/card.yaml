name: "$name"
kind: generator
summary: A slab of the silhouette
gpu: false
view_aligned: true # false if the model chooses which way the object faces
timeout: 600 # seconds for one request
options: # every option, with its default
  size: 48
  depth: 6
ignore: [] # names in this folder to keep out of its identity and its image
