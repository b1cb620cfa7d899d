# Your own network on your own graphs, taken to firmware. docs/own-network.md has the steps.
format_version: 1
name: own-network
detector: graph-files
method: edges

data:
  train: []      # three or more npz graphs with truth; they set the threshold, the widths and the capacity
  evaluate: []   # the graphs to evaluate it on; without any, a share of those above

network:
  checkpoint: weights.safetensors
  scaling: identity

quantization:
  bits: 14   # with hundreds of graphs to calibrate on, null gives a smaller design

hardware:
  size_rule: 1.0
  max_nodes: 256
  max_edges: 512
  lanes: 4
  hls: {style: stream}
