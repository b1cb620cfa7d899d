# Rounding after training, at several tolerances, beside quantization-aware training, at several prices of a LUT.
extends: ../study.yaml
name: aware-training
quantization:
  aware: {learning_rate: 0.02, weight_digits: 2}
scan:
  together: true
  keys:
    quantization.aware.epochs:    [0, 0, 0, 0, 0, 15, 15, 15, 15]
    quantization.aware.lut_price: [0, 0, 0, 0, 0, 0.002, 0.01, 0.03, 0.1]
    quantization.tolerance:       [0.002, 0.005, 0.01, 0.02, 0.05, 0.005, 0.005, 0.005, 0.005]
    quantization.bits:            [null, null, null, null, null, 8, 8, 8, 8]
