objects:
  - {procedural: 4}
resolution: 256
models:
  - inflate
  # Add `python: PATH` to run it in your own environment, or `container: true` to build and run its image.
  - {name: "$name", folder: .}
cues: [silhouette/strong, occlusion/strong]
