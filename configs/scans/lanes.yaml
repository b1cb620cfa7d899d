# Cycles and area against lanes, which are to `rtl` what the reuse factor is to `hls` (Heine 2022, figure 9.3).
extends: ../study.yaml
name: lanes
scan:
  keys:
    hardware.lanes: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 14, 17, 20, 25, 33, 40, 49, 64]
