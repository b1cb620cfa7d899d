# Quality and area against the network's width (Heine 2022, figures 7.7 and 9.2).
extends: ../study.yaml
name: width
scan:
  keys:
    network.width: [3, 4, 6, 8, 12, 16, 32]
