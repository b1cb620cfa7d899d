# The TrackFormers authors' own EncReg, in place of training. Its weights are not included: take
# EncReg/best_models/redvid_10to50_linear_best from TrackFormers/TrackFormers-Models on GitHub (MIT).
extends: redvid-encreg.yaml
name: redvid-checkpoint

transformer:
  checkpoint: redvid_10to50_linear_best
  features: [r, theta, z]
  parameters: [polar, sin, cos]
