# A search flight over the stage, with the uav preset's nodes. A frame takes seconds to render.
/**/simulator:
  ros__parameters:
    objects_definition_file: uav
    fixed_delta_seconds: 0.2
/**/detector:
  ros__parameters:
    cameras: [/carla/uav/rgb]
    stale_after: 60.0
/**/sar:
  ros__parameters:
    cameras: [/carla/uav/rgb]
    stale_after: 60.0
