# AUC against bits, at three widths (Heine 2022, figure 9.5). Null stands for calibrated widths.
extends: ../study.yaml
name: auc-bits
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
      - null
    network.width: [3, 6, 16]
