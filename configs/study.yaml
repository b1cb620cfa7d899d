# One segment at the width of Heine (2022), quick enough to train many times. `trackfpga tune` takes it as it is,
# and the configs in scans/ extend it.
format_version: 1
name: study

simulation:
  events: 5000

graphs:
  segments: [[1, 8]]

training:
  split: [0.6, 0.1, 0.3]
  epochs: 20
  learning_rate: 0.015
  decay: 0.85
  decay_every: 1
  starts: 3

tracking:
  threshold: 0.1

hardware:
  backends: []   # `report` then compiles and synthesises nothing
  max_nodes: 128
  max_edges: 384
  hls: {style: stream}

tune:
  trials: 24
  workers: 2
  keys:
    training.learning_rate: {low: 0.001, high: 0.05, log: true}
    training.decay: {low: 0.7, high: 1.0}
    training.decay_every: {choices: [1, 3]}
    network.width: {low: 3, high: 16}
