rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    keensight_format: '1'
    keensight_plan: '{"format_version": 1, "plan": "repaint", "in_carla": false, "vehicle":
      "sedan", "body": "", "paint": "", "pattern_size": 1.0, "skies": [], "slope":
      0.0, "trees": 200.0, "people": 40.0, "samples": 1, "seed": 0, "frames": 1, "size":
      "64x64", "fov": 60.0, "distances": [6.0], "pitches": [0.0, 15.0, 30.0], "height":
      50.0, "speed": 5.0}'
  duration:
    nanoseconds: 1600000000
  files:
  - duration:
      nanoseconds: 1600000000
    message_count: 108
    path: repaints.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 108
  relative_file_paths:
  - repaints.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 9
    topic_metadata:
      name: /carla/ego_vehicle/paint
      offered_qos_profiles: ''
      serialization_format: cdr
      type: std_msgs/msg/ColorRGBA
      type_description_hash: 
        RIHS01_77a7a5b9ae477306097665106e0413ba74440245b1f3d0c6d6405fe5c7813fe8
  - message_count: 9
    topic_metadata:
      name: /tf
      offered_qos_profiles: ''
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 9
    topic_metadata:
      name: /carla/uav/rgb/ground_truth
      offered_qos_profiles: ''
      serialization_format: cdr
      type: vision_msgs/msg/Detection2DArray
      type_description_hash: 
        RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968
  - message_count: 9
    topic_metadata:
      name: /carla/uav/depth/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 9
    topic_metadata:
      name: /carla/uav/depth/image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 9
    topic_metadata:
      name: /carla/uav/semantic/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 9
    topic_metadata:
      name: /carla/uav/semantic/image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 9
    topic_metadata:
      name: /carla/uav/instance/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 9
    topic_metadata:
      name: /carla/uav/instance/image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 9
    topic_metadata:
      name: /carla/uav/rgb/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 9
    topic_metadata:
      name: /carla/uav/rgb/image
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Image
      type_description_hash: 
        RIHS01_d31d41a9a4c4bc8eae9be757b0beed306564f7526c88ea6a4588fb9582527d47
  - message_count: 9
    topic_metadata:
      name: /clock
      offered_qos_profiles: ''
      serialization_format: cdr
      type: rosgraph_msgs/msg/Clock
      type_description_hash: 
        RIHS01_692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564
  version: 8
