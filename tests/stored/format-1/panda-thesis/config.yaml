format_version: 1
graphs:
  segments:
  - - 1
    - 8
hardware:
  lanes: 1
  max_edges: 128
  max_nodes: 64
  test_graphs: 2
name: panda-thesis
network:
  width: 3
quantization:
  bits: 8
simulation:
  events: 12
targets:
  auc:
  - 0.989
  - 0.989
  - 0.975
  auc_loss: 0.003
  coverage: 0.845
  delay_ns: 3.4
  dsp_share: 0.33
  ghost_rate: 0.23
  interval_cycles: 24.0
  latency_cycles: 115
  lut_share: 0.3
  minutes: 15.0
  purity: 0.855
  score_difference: 0.02
tracking:
  threshold: 0.1
training:
  batch_size: 2
  epochs: 8
tune:
  trials: 2
