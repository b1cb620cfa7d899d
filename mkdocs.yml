site_name: trackfpga
validation:
  links: {anchors: warn, absolute_links: warn, unrecognized_links: warn}
  nav: {omitted_files: warn}
theme: {name: readthedocs, highlightjs: false}
nav:
  - index.md
  - tutorial.md
  - Using it: [running.md, data.md, checks.md, conditions.md, own-network.md, acts.md, own-detector.md, own-method.md, firmware.md, board.md, routing.md, hls.md, vendor.md, studies.md]
  - Detectors and results: [results.md, thesis.md, tracks.md, streams.md, trigger.md, online.md, simulator.md, trackml.md, velo.md, velo-firmware.md, transformers.md, scans.md]
  - Reference: [commands.md, config.md, api.md, architecture.md, limits.md, credits.md]
