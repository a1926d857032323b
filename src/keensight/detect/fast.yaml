# YOLO11 without its stride-32 backbone and attention, in Ultralytics' notation.
activation: nn.ReLU()
backbone:
  - [-1, 1, Conv, [64, 3, 2]]
  - [-1, 1, Conv, [128, 3, 2]]
  - [-1, 2, C3k2, [256, False, 0.25]]
  - [-1, 1, Conv, [256, 3, 2]]
  - [-1, 2, C3k2, [512, False, 0.25]]  # 4: stride 8
  - [-1, 1, Conv, [512, 3, 2]]
  - [-1, 2, C3k2, [512, True]]  # 6: stride 16
  - [-1, 1, SPPF, [512, 5]]  # pooling gives the wide view that the stride-32 level gave
head:
  - [[-1, 6], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]]  # 9
  - [-1, 1, nn.Upsample, [None, 2, nearest]]
  - [[-1, 4], 1, Concat, [1]]
  - [-1, 2, C3k2, [256, False]]  # 12: small objects
  - [-1, 1, Conv, [256, 3, 2]]
  - [[-1, 9], 1, Concat, [1]]
  - [-1, 2, C3k2, [512, False]]  # 15: medium objects
  - [-1, 1, Conv, [512, 3, 2]]
  - [-1, 1, SPPF, [512, 5]]  # 17: a thin level for close-ups, since a box reaches only 15 cells from its own
  - [[12, 15, 17], 1, Detect, [nc]]
