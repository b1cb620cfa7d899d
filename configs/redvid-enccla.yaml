# EncCla on the same events. A class is one bin each of the direction's x, y and side.
extends: redvid-encreg.yaml
name: redvid-enccla

transformer:
  head: classes
  bins: [48, 48, 2]
  layers: 3

training:
  learning_rate: 0.003
  decay: 0.55
