# The shipped model `redvid-encreg`: EncReg on 10 to 50 linear tracks of our REDVID-like generator.
format_version: 1
name: redvid-encreg
detector: redvid
method: transformer
seed: 1

simulation:
  events: 2500

training:
  split: [0.76, 0.04, 0.2]
  epochs: 7
  batch_size: 1
  learning_rate: 0.0015
  decay: 0.45
  decay_every: 1
  warm_up: 200

hardware:
  part: xczu9eg-ffvb1156-2-e   # the ZCU102's
  clock_ns: 5
  backends: [hls]
  test_graphs: 10
  kernel:
    budget: 0.5
  vendor:
    export: true

tune:
  keys:
    training.learning_rate: {low: 0.0003, high: 0.005, log: true}
    transformer.layers: {low: 1, high: 6}
