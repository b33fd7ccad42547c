name: sixview-robust
kind: generator
summary: sixview, trained further on flat, shuffled, rimmed and occluded images
family: reference
version: 1
embedded: true
view_aligned: true
timeout: 60
options:
  surface: volume # or views, which answers with the six depth views for the harness to fuse
