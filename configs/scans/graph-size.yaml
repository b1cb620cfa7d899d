# Cycles, area and lost edges against the largest graph (Heine 2022, figure 9.4).
extends: ../study.yaml
name: graph-size
scan:
  together: true
  keys:
    hardware.max_nodes: [5, 10, 20, 28, 40, 49, 64, 128]
    hardware.max_edges: [10, 20, 40, 56, 80, 98, 128, 256]
    hardware.timed_graph: [[5, 10], [10, 20], [20, 40], [28, 56], [40, 80], [49, 98], [64, 128], [128, 256]]
