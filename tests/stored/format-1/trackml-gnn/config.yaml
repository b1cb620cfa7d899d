data:
  truth_min_pt: 2.0
detector: trackml
format_version: 1
hardware:
  clock_ns: 5.0
  lanes: 1
  max_edges: 128
  max_nodes: 64
  part: xcku115-flvb2104-2-e
  test_graphs: 2
  timed_graph:
  - 28
  - 37
method: edges
name: trackml-gnn
network:
  edge_units:
  - 3
  encoder_units:
  - 3
  final_relu: true
  node_units:
  - 3
  output_units:
  - 3
pixels:
  eta_sectors: 8
  phi_sectors: 8
quantization:
  aware:
    learning_rate: 0.004
  bits: 6
simulation:
  events: 4
targets:
  auc:
  - 0.995
  auc_loss: 0.002
  delay_ns: 4.2
  interval_cycles: 10.0
  latency_cycles: 80
  lut_share: 1.0
tracking:
  threshold: 0.2
training:
  batch_size: 16
  epochs: 8
tune:
  trials: 2
