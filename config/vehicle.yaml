# A road vehicle's camera: the COCO model, reporting road users and signs.
/**/detector:
  ros__parameters:
    model: yolo11n
    classes: [person, bicycle, car, motorcycle, bus, truck, traffic light, stop sign]
