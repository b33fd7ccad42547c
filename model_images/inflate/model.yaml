name: inflate
kind: generator
summary: Inflates the silhouette, and colours it from the image
family: control
version: 1
embedded: true
view_aligned: true
timeout: 60
options:
  cells: 64 # along the silhouette's longer side
