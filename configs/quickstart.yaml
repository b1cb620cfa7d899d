# Every stage on a small simulated sample, in a few minutes.
format_version: 1
name: quickstart

simulation:
  events: 2000

training:
  epochs: 30
  learning_rate: 0.015
  decay: 0.9
  decay_every: 1

tracking:
  threshold: 0.1

quantization:
  tolerance: 0.01

hardware:
  size_rule: 1.0
  lanes: 5
  hls: {style: stream}
