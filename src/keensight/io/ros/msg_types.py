"""The names of the message types that we read and write."""

from typing import NamedTuple

MAX_MESSAGE_BYTES = 1 << 30

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE, FFMPEG_PACKET, COMPRESSED_VIDEO)

BOOL = "std_msgs/msg/Bool"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOCK = "rosgraph_msgs/msg/Clock"
CLOUD = "sensor_msgs/msg/PointCloud2"
COLOUR = "std_msgs/msg/ColorRGBA"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
DETECTIONS_3D = "vision_msgs/msg/Detection3DArray"
FIX = "sensor_msgs/msg/NavSatFix"
FLOAT32 = "std_msgs/msg/Float32"
FLOAT64 = "std_msgs/msg/Float64"
IMU = "sensor_msgs/msg/Imu"
MARKERS = "visualization_msgs/msg/MarkerArray"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE = "geometry_msgs/msg/PoseStamped"
QUATERNION = "geometry_msgs/msg/QuaternionStamped"
BARE_QUATERNION = "geometry_msgs/msg/Quaternion"
GIMBAL_STATUS = "mavros_msgs/msg/GimbalDeviceAttitudeStatus"
PX4_ATTITUDE = "px4_msgs/msg/VehicleAttitude"
PX4_GIMBAL = "px4_msgs/msg/GimbalDeviceAttitudeStatus"
PX4_HOME = "px4_msgs/msg/HomePosition"
PX4_POSITION = "px4_msgs/msg/VehicleGlobalPosition"
TF = "tf2_msgs/msg/TFMessage"
VEHICLE_CONTROL = "carla_msgs/msg/CarlaEgoVehicleControl"
LARGE_TYPES = (*IMAGE_TYPES, CLOUD)


class RosMessage(NamedTuple):
    """A message as CDR bytes. Only this package opens it."""

    topic: str
    msg_type: str
    data: bytes
    sent: int = 0
    """When it was published or recorded, in nanoseconds."""
