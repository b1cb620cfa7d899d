# Latency and area against the reuse factor at 28 nodes and 37 edges, as in Heintz et al. (2020). It needs Vivado HLS.
extends: ../trackml-gnn.yaml
name: trackml-reuse-factor
hardware:
  max_nodes: 28
  max_edges: 37
  hls:
    style: pipeline
scan:
  tool: vivado-hls
  keys:
    hardware.hls.reuse_factor: [1, 2, 4, 8, 16, 32]
