# AUC against the number of training events (Heine 2022, figure 7.7).
extends: ../study.yaml
name: training-size
training:
  batch_size: 8
scan:
  keys:
    training.max_events: [100, 300, 1000, 3000]
    network.width: [6, 16]
