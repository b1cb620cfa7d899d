# Tracklets against the threshold on the score (Heine 2022, figure 7.8).
extends: ../study.yaml
name: threshold
scan:
  keys:
    tracking.threshold: [0.02, 0.1, 0.2, 0.3, 0.4, 0.55, 0.65, 0.8, 0.9, 0.98]
    tracking.method: [components, matching]
