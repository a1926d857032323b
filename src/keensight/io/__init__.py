"""Frame sources, the ROS wire format and result files."""
