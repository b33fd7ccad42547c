name: relief
kind: generator
summary: Shape from shading inside the silhouette
family: control
version: 1
embedded: true
view_aligned: true
timeout: 60
options:
  cells: 64 # along the silhouette's longer side
  smoothness: 0.1 # how strongly the surface resists the shading
