rosbag2_bagfile_information:
  compression_format: ''
  compression_mode: ''
  custom_data:
    keensight_format: '1'
  duration:
    nanoseconds: 2900000000
  files:
  - duration:
      nanoseconds: 2900000000
    message_count: 300
    path: drive.mcap
    starting_time:
      nanoseconds_since_epoch: 1000000000
  message_count: 300
  relative_file_paths:
  - drive.mcap
  ros_distro: rosbags
  starting_time:
    nanoseconds_since_epoch: 1000000000
  storage_identifier: mcap
  topics_with_message_count:
  - message_count: 30
    topic_metadata:
      name: /tf
      offered_qos_profiles: ''
      serialization_format: cdr
      type: tf2_msgs/msg/TFMessage
      type_description_hash: 
        RIHS01_e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/objects
      offered_qos_profiles: ''
      serialization_format: cdr
      type: vision_msgs/msg/Detection3DArray
      type_description_hash: 
        RIHS01_793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/odometry
      offered_qos_profiles: ''
      serialization_format: cdr
      type: nav_msgs/msg/Odometry
      type_description_hash: 
        RIHS01_3cc97dc7fb7502f8714462c526d369e35b603cfc34d946e3f2eda2766dfec6e0
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/gnss
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/NavSatFix
      type_description_hash: 
        RIHS01_62223ab3fe210a15976021da7afddc9e200dc9ec75231c1b6a557fc598a65404
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/imu
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/Imu
      type_description_hash: 
        RIHS01_7d9a00ff131080897a5ec7e26e315954b8eae3353c3f995c55faf71574000b5b
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/lidar
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/PointCloud2
      type_description_hash: 
        RIHS01_9198cabf7da3796ae6fe19c4cb3bdd3525492988c70522628af5daa124bae2b5
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/rgb/ground_truth
      offered_qos_profiles: ''
      serialization_format: cdr
      type: vision_msgs/msg/Detection2DArray
      type_description_hash: 
        RIHS01_214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/rgb/camera_info
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CameraInfo
      type_description_hash: 
        RIHS01_b3dfd68ff46c9d56c80fd3bd4ed22c7a4ddce8c8348f2f59c299e73118e7e275
  - message_count: 30
    topic_metadata:
      name: /carla/ego_vehicle/rgb/image/compressed
      offered_qos_profiles: ''
      serialization_format: cdr
      type: sensor_msgs/msg/CompressedImage
      type_description_hash: 
        RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
  - message_count: 30
    topic_metadata:
      name: /clock
      offered_qos_profiles: ''
      serialization_format: cdr
      type: rosgraph_msgs/msg/Clock
      type_description_hash: 
        RIHS01_692f7a66e93a3c83e71765d033b60349ba68023a8c689a79e48078bcb5c58564
  version: 8
