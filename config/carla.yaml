# A car in CARLA, and the COCO model on its front camera.
/**/simulator:
  ros__parameters:
    simulator: carla
    objects_definition_file: vehicle
/**/detector:
  ros__parameters:
    model: yolo11n
    cameras: [/carla/ego_vehicle/rgb_front]
    classes: [person, bicycle, car, motorcycle, bus, truck, traffic light, stop sign]
