# The settings of jannat226/adversarial_yolo_model's VisDrone study. docs/benchmarks.md has the commands and the table.
# Its ε of 0.1 is 25.5/255: noise that anyone can see.
train:
  imgsz: 640
  batch: 16
  optimizer: sgd
  lr: 0.01
  weight_decay: 0.0005
  eps: [0.1, 0.2, 0.3, 0.4]
  c: [0.1, 0.2, 0.3, 0.4]
  adversarial_share: 0.5
  ramp: 0
eval:
  imgsz: 640
  iou: 0.7
  attack: [fgsm, cw]
  eps: [0.1, 0.2, 0.3, 0.4]
  c: [0.1, 0.2, 0.3, 0.4]
  transfer: true
