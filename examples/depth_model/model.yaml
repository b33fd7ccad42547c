name: lathe
summary: Gives each row of the silhouette a round cross-section, and answers with six depth views
view_aligned: true
timeout: 60
options:
  size: 128 # pixels along each view's side
