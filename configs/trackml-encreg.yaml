# EncReg on small events of 10 to 50 particles, drawn from TrackML's.
extends: redvid-encreg.yaml
name: trackml-encreg
detector: trackml

data:
  train: []   # events 1000 to 1079 of the TrackML challenge, with their truth and particles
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
  event_ranges: [[1000000, 1059999], [1060000, 1069999], [1070000, 1079999]]
  epochs: 10
  decay: 0.65
