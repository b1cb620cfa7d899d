# The cut on true momentum that removes curling electrons, on the full graph (Heine 2022, figure 6.4).
extends: ../study.yaml
name: pz-cut
graphs:
  segments: []
  max_slope: 1.002
hardware:
  max_nodes: 256
  max_edges: 1024
scan:
  keys:
    filters.truth_min_pz: [0.0001, 0.001, 0.003, 0.01, 0.1, 1]
