# The shipped model `panda-trigger`: from raw hits to tracklets on the chip, trained on the simulator alone.
format_version: 1
name: panda-trigger
method: trigger
seed: 1

data:
  evaluate: []   # files to evaluate on; with none, the test share of the simulated events

simulation:
  events: 60000

trigger:
  frames:
    slots: 7   # each slot costs 5 cycles of latency

training:
  split: [0.85, 0.05, 0.1]
  epochs: 12
  batch_size: 48
  learning_rate: 0.015
  decay: 0.75
  decay_every: 1

quantization:
  aware:
    epochs: 8
    learning_rate: 0.015
    lut_price: 0.0008
    weight_digits: 2

hardware:
  test_graphs: 1000
