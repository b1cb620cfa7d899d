# AUC, cycles and area against one type <X,6> throughout, as in Heintz et al. (2020). It rounds after training.
extends: ../trackml-gnn.yaml
name: trackml-bits
quantization:
  bits: null
  aware:
    epochs: 0
scan:
  keys:
    quantization.precision:
      - ap_fixed<8,6,AP_RND,AP_SAT>
      - ap_fixed<10,6,AP_RND,AP_SAT>
      - ap_fixed<12,6,AP_RND,AP_SAT>
      - ap_fixed<14,6,AP_RND,AP_SAT>
      - ap_fixed<16,6,AP_RND,AP_SAT>
      - ap_fixed<12,6>
