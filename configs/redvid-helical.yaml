# EncReg on 10 to 50 helical tracks, through disks and barrels.
extends: redvid-encreg.yaml
name: redvid-helical

redvid:
  shape: helical
  barrels: [1, 2]

simulation:
  events: 4000

transformer:
  features: [polar, sin, cos, z, uz, distance]
  parameters: [polar, pitch_coeff, azimuthal_coeff]
  clustering:
    min_cluster_size: 5
    weights: [1, 0.01, 0.005]

training:
  split: [0.85, 0.025, 0.125]
  decay: 0.55

hardware:
  kernel:
    max_hits: 550
