# Calibrated widths: AUC and area against the score difference that they may cause.
extends: ../study.yaml
name: tolerance
scan:
  keys:
    quantization.tolerance: [0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05]
