# Graph size and quality against the least true pT, as in Heintz et al. (2020). The cut on the slope follows it.
extends: ../trackml-gnn.yaml
name: trackml-min-pt
training:
  epochs: 40
  decay: 0.92
  starts: 2
quantization:
  bits: 10
  aware:
    epochs: 0
hardware:
  max_nodes: 1024
  max_edges: 8192
scan:
  together: true
  keys:
    data.truth_min_pt: [1, 1.25, 1.5, 2]
    pixels.max_phi_slope: [5.24e-4, 4.19e-4, 3.49e-4, 2.62e-4]
