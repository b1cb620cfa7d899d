# The weights of Heine (2022) on the full graph, in place of training. They are not included: take
# models/optimization/best/best_model_dict_hidden_dim_6.pt from the history of grheine/IN_hls4ml on GitHub.
format_version: 1
name: thesis-checkpoint

simulation:
  events: 1000   # for the threshold, the widths and the capacity

graphs:
  segments: []
  max_slope: 1.002
  features: [x, z, theta]

network:
  checkpoint: best_model_dict_hidden_dim_6.pt
  scaling: thesis

tracking:
  method: components
  threshold: 0.55

hardware:
  hls: {style: stream}
