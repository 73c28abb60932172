# The early-fusion baseline of the WaterScenes paper, on this project's detector.
#   physfusion train DATASET --config config/revp.yaml --set model.radar.scans=3
model:
  image:
    revp: true
    radar_scatter: false
  radar:
    pir: false
    scans: 1
  queries:
    rifm: false
  temporal:
    tqa: false
