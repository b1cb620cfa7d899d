# The trigger's Pareto front of II, area and quality, on less training than the shipped model has.
extends: ../panda-trigger.yaml
name: trigger-front
simulation:
  events: 24000
training:
  split: [0.8, 0.05, 0.15]
  epochs: 5
  decay: 0.55
hardware:
  backends: []
scan:
  together: true
  keys:
    quantization.aware.epochs:    [0, 0, 0, 4, 4, 4, 4, 4]
    quantization.aware.lut_price: [0, 0, 0, 0.0003, 0.0011, 0.003, 0.008, 0.0011]
    trigger.weight_fraction:      [4, 3, 2, 4, 4, 4, 4, 4]
    trigger.frames.slots:         [8, 8, 8, 8, 8, 8, 8, 6]
