"""The ROS codec: messages as CDR bytes, to and from our own types. It needs no ROS."""
