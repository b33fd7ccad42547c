format: 1
protocol: cuescope-1
protocol_hash: 6ee0b8f5
study_file: /study/study.yaml
settings:
  seed: 0
  resolution: 32
  views: 1
  seeds: 1
  camera:
    azimuth:
    - 0.0
    - 360.0
    elevation:
    - 0.0
    - 30.0
    fov: 40.0
    fill: 0.75
  renderer: mitsuba
  samples: 25
  refine: null
  lighting:
    noon: d6aee322ede4e0703fe515b696f0235e
    evening: 9646dc54f2e1d235dee4b0357a5659b6
    overcast: 1fe04e63ca82438d764c733fa8815e50
    studio: 8f8394317b513418cb3cc90db14805ea
  textures: {}
  styles: {}
  scoring:
    points: 10000
    thresholds:
    - 0.01
    - 0.02
    - 0.05
    - 0.1
    - 0.2
    align: rigid
    remove_inner: true
    resolution: 512
    elevations:
    - 0.0
    - 30.0
    lpips: true
    symmetry_threshold: 0.01
  versions:
    reader: 1
    renderer: mitsuba 3.9.1, stage 1
    scores:
      preparation: 1
      geometry: 1
      volume: 1
      appearance: 1
      visible: 1
      symmetry: 1
      diagnostics: 1
    refine: null
datasets:
- name: procedural
  objects:
    duck: ee815c9be623511a8ad3e479eee47f93
    mug: ee128a843db204daba4946a12f32b2ea
  pool: b37008cfb4378611d0439bd46a5b9f4d
conditions:
- name: original
  family: original
  parts: []
  series: null
  strength: null
  is_repeat: false
  changes_shape: false
  steps: []
  truth_steps: 0
- name: silhouette/strong
  family: silhouette
  parts: []
  series: silhouette/grown
  strength: 60.0
  is_repeat: false
  changes_shape: false
  steps:
  - cue: silhouette/grown
    parameters:
      pixels: 60.0
      rim: black
    version: '1'
  truth_steps: 0
columns:
- name: chamfer
  group: geometry
  higher_is_better: false
  display_scale: 1000.0
- name: fscore@0.01
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: fscore@0.02
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: fscore@0.05
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: fscore@0.1
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: fscore@0.2
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: chamfer_floor
  group: geometry
  higher_is_better: null
  display_scale: 1000.0
- name: fscore_floor@0.01
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: fscore_floor@0.02
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: fscore_floor@0.05
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: fscore_floor@0.1
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: fscore_floor@0.2
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: surface_chamfer
  group: geometry
  higher_is_better: false
  display_scale: 1000.0
- name: surface_fscore@0.01
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: surface_fscore@0.02
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: surface_fscore@0.05
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: surface_fscore@0.1
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: surface_fscore@0.2
  group: geometry
  higher_is_better: true
  display_scale: 1.0
- name: inner_share
  group: geometry
  higher_is_better: null
  display_scale: 1.0
- name: mirrored
  group: geometry
  higher_is_better: null
  display_scale: 1.0
models:
- name: inflate
  kind: generator
  known_as: inflate
  identity: 7dcf7176d3d87196e4952a73ba68cc9a
  options:
    cells: 8
  description:
    name: inflate
    kind: generator
    family: control
    versions:
      adapter: '1'
      folder: 211498c5e81badcb0df77234483433b6
      runtime: '1'
    weights_revision: ''
    licence: ''
    identity: 211498c5e81badcb0df77234483433b6
    gpu_memory_gb: 0.0
    options:
      cells: 64
    timeout_seconds: 60.0
    load_timeout_seconds: 3600.0
    view_aligned: true
    gallery: {}
    image_id: null
editors: []
study:
  seed: 0
  objects:
  - procedural:
    - duck
    - mug
    exclude: []
    drop_trivial: false
  resolution: 32
  views: 1
  seeds: 1
  camera:
    azimuth:
    - 0.0
    - 360.0
    elevation:
    - 0.0
    - 30.0
    fov: 40.0
    fill: 0.75
  renderer: mitsuba
  samples: 25
  models:
  - name: inflate
    address: []
    options:
      cells: 8
    allow_gallery_overlap: false
    container: false
    gpus: []
    tls: false
  editors: []
  cues:
  - silhouette/strong
  metrics:
  - geometry
  scoring:
    points: 10000
    thresholds:
    - 0.01
    - 0.02
    - 0.05
    - 0.1
    - 0.2
    align: rigid
    remove_inner: true
    resolution: 512
    elevations:
    - 0.0
    - 30.0
    lpips: true
    symmetry_threshold: 0.01
  ceiling: []
  keep_meshes: 1.0
versions:
  python: 3.11.7
  cuescope: 0.1.0
  mitsuba: 3.9.1
  numba: 0.68.1
  numpy: 2.4.6
  open3d: 0.20.0
  scipy: 1.17.1
  torch: 2.16.0
  trimesh: 5.2.6
