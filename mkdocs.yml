site_name: trackfpga
validation:
  links: {anchors: warn, absolute_links: warn, unrecognized_links: warn}
  nav: {omitted_files: warn}
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
extra_css: [manual.css]
nav:
  - Home: index.md
  - tutorial.md
  - Track my hits: [track.md, data.md, checks.md, running.md, conditions.md, tracks.md, streams.md, trackml.md, velo.md, transformers.md]
  - Train on my data: [train.md, simulator.md, studies.md, scans.md]
  - Bring my network: [own-network.md]
  - Build firmware: [firmware.md, board.md, hls.md, routing.md, vendor.md, online.md, trigger.md, tracklets.md, velo-firmware.md]
  - Add a detector: [acts.md, own-detector.md, own-method.md]
  - Results: [results.md, papers.md, limits.md]
  - Reference: [glossary.md, commands.md, config.md, python.md, api.md, architecture.md, credits.md]
