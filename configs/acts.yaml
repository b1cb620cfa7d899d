# Any geometry that ACTS has simulated. The layers and the graphs' cuts are learned from the training files.
format_version: 1
name: acts
detector: acts
method: edges

data:
  train: []  # the folder that ACTS wrote its CSV or ROOT files into

network:
  width: 8
  both_ways: true

training:
  epochs: 20

tracking:
  threshold: 0.5

quantization:
  bits: 8

hardware:
  size_rule: 1.0
  lanes: 1
  backends: rtl
