objects: [{procedural: [duck, mug], limit: 1}]
resolution: 32
samples: 2
cues: [occlusion/weak, filter/line_art]
metrics: [geometry]
scoring: {points: 1000, resolution: 32}
models: [{name: theirs, meshes: answers}]
