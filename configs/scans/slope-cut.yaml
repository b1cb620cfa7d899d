# The steepest edge, on the full graph (Heine 2022, figure 6.6).
extends: ../study.yaml
name: slope-cut
graphs:
  segments: []
hardware:
  max_nodes: 256
  max_edges: 1024
scan:
  keys:
    graphs.max_slope: [0.3, 0.55, 0.6, 1.002, 2, 4]
