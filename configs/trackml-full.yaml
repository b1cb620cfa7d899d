# The shipped model `trackml-full`: tracks from all hits of an unfiltered TrackML event.
format_version: 1
name: trackml-full
detector: trackml
method: following
seed: 1

data:
  train: []   # whole events with their truth and particles; with none, ACTS simulates them

simulation:
  events: 60
  pileup: [200, 200, 240, 140, 30]
  pixels_only: 0.5

following:
  threshold: 0.6

training:
  split: [0.8, 0.1, 0.1]
  epochs: 30
  patience: 30
  batch_size: 2
  learning_rate: 0.006
  decay: 0.87
  decay_every: 1

quantization:
  bits: 7
  aware:
    epochs: 10
    learning_rate: 0.002

hardware:
  lanes: 1
  test_graphs: 5
