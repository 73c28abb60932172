# PhysFusion as the paper describes it, with every departure in docs/equations.md turned off.
#   physfusion train DATASET --config config/paper.yaml
# Sizes that the paper does not state are this project's choice.
model:
  image:
    backbone: resnet101
    width: 640
    height: 384
    band: 1.0
    channels: [128, 128, 128]
    radar_scatter: false
  radar:
    points: 1280
    channels: 64
    decay_per_head: false
  queries:
    source: learned
    count: 100
  temporal:
    residual: false
    clock: frames
    window: 3
  auxiliary_gradients: false
frames:
  steps: 0
clips:
  steps: 100000
  batch: 8
  learning_rate: 1.0e-4
  length: 3
  freeze: false
loss:
  classes: focal
  box: 5.0
  giou: 0.0
  compensated: false
  hints: 0
augment:
  mosaic: 0.0
  paste: 0.0
  surroundings: 0.0
  weather: 0.0
  radar_missing: 0.0
  camera_missing: 0.0
  simulated: 0.0
backbone_rate: 1.0
optimiser: adamw
weight_decay: 0.01
