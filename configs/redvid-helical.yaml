# The shipped model `redvid-helical`: EncReg on 10 to 50 helical tracks, through disks and barrels.
extends: redvid-encreg.yaml
name: redvid-helical

redvid:
  shape: helical
  barrels: [1, 2]

simulation:
  events: 6000

transformer:
  features: [slope, side, depth, sin, cos]
  waves:
    slope: [10, 20, 40, 80, 160]
    twist: [2, 4, 8, 16]
  # With their signs apart, the slope and the twist each have a whole byte.
  parameters: [slope, twist, side, azimuthal_coeff]
  layers: 2
  heads: 2
  clustering:
    selection: leaf
    min_cluster_size: 6   # over half of the most hits that a track has
    weights: [1, 0.6, 0.04, 0.02]

training:
  split: [0.9, 0.02, 0.08]
  epochs: 7
  learning_rate: 0.003
  decay: 0.55

hardware:
  kernel:
    max_hits: 550
