name: sixview
kind: generator
summary: A small network that predicts depth and colour in six views
family: reference
version: 1
embedded: true
view_aligned: true
timeout: 60
options:
  surface: volume # or views, which answers with the six depth views for the harness to fuse
