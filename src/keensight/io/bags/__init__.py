"""Reading rosbag2, bare MCAP and ROS 1 bags, whole or cut short."""
