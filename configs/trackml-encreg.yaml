# EncReg on small events of 10 to 50 particles, drawn from TrackML's.
extends: redvid-encreg.yaml
name: trackml-encreg
detector: trackml

data:
  train: []   # events of the TrackML challenge, with their truth and particles
  small_events: [10, 50]

simulation:
  events: 300   # ideal toys, if there are no files

transformer:
  features: [eta, sin, cos, r, z]
  parameters: [eta, sin, cos]
  clustering:
    min_cluster_size: 3
    weights: [0.2, 1, 1]

training:
  epochs: 10
  decay: 0.65
