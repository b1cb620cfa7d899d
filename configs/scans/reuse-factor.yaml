# Figure 9.3 of Heine (2022) itself. Only an HLS tool can give these figures, so this scan needs Vitis HLS.
extends: ../study.yaml
name: reuse-factor
quantization:
  precision: ap_fixed<16,8>
hardware:
  max_nodes: 28
  max_edges: 56
  hls: {style: pipeline, clock_ns: 5}
scan:
  tool: vitis-hls
  keys:
    hardware.hls.reuse_factor: [1, 2, 4, 8, 16]
