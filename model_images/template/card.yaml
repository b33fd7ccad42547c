name: "$name"
kind: generator
summary: A slab of the silhouette
gpu: false
view_aligned: true # false if the model chooses which way the object faces
timeout: 600 # seconds for one request
options: # every option, with its default
  size: 48
  depth: 6
watch: [] # code outside this folder, such as ../my_repo/src: editing it makes the meshes again
ignore: [] # names in this folder that do not bear on the meshes, such as "*.png"
