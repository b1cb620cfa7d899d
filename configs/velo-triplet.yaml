# The shipped model `velo-triplet`: TrackNN on triplets of LHCb's VELO, stitched into tracks.
format_version: 1
name: velo-triplet
detector: velo
method: triplets
seed: 1

data:
  train: []   # a folder with velo_event_0.json to velo_event_399.json

simulation:
  events: 100   # ideal toys, if there are no files

triplets:
  search:
    mode: nearest
  features: nearest
  hidden: [16, 8]
  overlays: [3, 7]
  crowded_beyond: 10000
  stitching:
    threshold: 0.3
    track_threshold: 0.98
    clone_distance: 0
    pick_up_distance: 0.05
  second_pass:
    hidden: [32, 16]
    track_threshold: 0.53

training:
  event_ranges: [[0, 299], [300, 349], [350, 399]]
  epochs: 30
  patience: 30
  batch_size: 1
  learning_rate: 0.006
  decay: 0.88
  decay_every: 1

quantization:
  bits: 7
  aware:
    epochs: 6
    learning_rate: 0.003
    lut_price: 0.00002
    weight_digits: 2

hardware:
  lanes: 12
  test_graphs: 5

tune:
  keys:
    training.learning_rate: {low: 0.001, high: 0.03, log: true}
    triplets.hidden: {choices: [[8, 8], [16, 8], [16, 16]]}
