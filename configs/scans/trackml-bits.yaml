# AUC, cycles and area against one type <X,6> throughout, as in the slides. It rounds after training.
extends: ../trackml-gnn.yaml
name: trackml-bits
quantization:
  bits: null
  aware:
    epochs: 0
scan:
  keys:
    quantization.precision:
      - ap_fixed<8,6>
      - ap_fixed<10,6>
      - ap_fixed<12,6>
      - ap_fixed<14,6>
      - ap_fixed<16,6>
      - ap_fixed<18,6>
