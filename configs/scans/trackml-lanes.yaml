# The same trade for `rtl`, whose lanes are the inverse of a reuse factor. It needs no vendor tool.
extends: ../trackml-gnn.yaml
name: trackml-lanes
scan:
  keys:
    hardware.lanes: [1, 2, 4, 5, 10, 19, 37]
