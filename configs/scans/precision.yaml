# Cycles and area against one fixed-point type throughout (Heine 2022, figure 9.1).
extends: ../study.yaml
name: precision
hardware:
  timed_graph: [28, 56]
scan:
  keys:
    quantization.precision:
      - ap_fixed<8,4>
      - ap_fixed<10,5>
      - ap_fixed<12,6>
      - ap_fixed<14,7>
      - ap_fixed<16,8>
      - ap_fixed<20,10>
      - ap_fixed<24,12>
