detector: velo
format_version: 1
hardware:
  lanes: 1
  test_graphs: 2
method: triplets
name: velo-triplet
quantization:
  aware:
    epochs: 1
    lut_price: 2.0e-05
    weight_digits: 2
  bits: 7
simulation:
  events: 6
targets:
  clone_rate: 0.03
  efficiency: 0.96
  ghost_rate: 0.03
  long_efficiency: 0.985
training:
  batch_size: 16
  epochs: 8
triplets:
  hidden:
  - 4
tune:
  keys:
    training.learning_rate:
      high: 0.03
      log: true
      low: 0.001
    triplets.hidden:
      choices:
      - - '16'
        - '16'
      - - '16'
        - '16'
        - '16'
      - - '32'
        - '32'
        - '32'
  trials: 2
