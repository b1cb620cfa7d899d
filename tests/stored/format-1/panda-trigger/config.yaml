format_version: 1
hardware:
  test_graphs: 2
method: trigger
name: panda-trigger
quantization:
  aware:
    epochs: 1
    learning_rate: 0.015
    lut_price: 0.0011
    weight_digits: 2
simulation:
  events: 12
targets:
  delay_ns: 3.4
  dsp_share: 0.0
  fully_found: 0.75
  ghost_rate: 0.08
  interval_cycles: 12.5
  latency_cycles: 125
  lut_share: 0.7
training:
  batch_size: 2
  epochs: 8
trigger:
  frames:
    far: 1
    long: 1
    near: 1
    segments:
    - - 1
      - 2
    slots: 3
  network:
    message:
    - 2
    node:
    - 2
    output:
    - 2
    rounds:
    - - near
tune:
  trials: 2
