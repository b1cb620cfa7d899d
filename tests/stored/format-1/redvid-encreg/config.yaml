detector: redvid
format_version: 1
hardware:
  backends:
  - hls
  clock_ns: 5.0
  part: xczu9eg-ffvb1156-2-e
  test_graphs: 2
  vendor:
    export: true
method: transformer
name: redvid-encreg
redvid:
  tracks:
  - 2
  - 3
simulation:
  events: 10
targets:
  bram_share: 0.15
  fit_accuracy: 0.97
  integer_fit_accuracy: 0.95
training:
  batch_size: 16
  epochs: 8
transformer:
  feed_forward: 8
  width: 8
tune:
  keys:
    training.learning_rate:
      high: 0.005
      log: true
      low: 0.0003
    transformer.layers:
      high: 6.0
      low: 1.0
  trials: 2
