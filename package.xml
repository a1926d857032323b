<?xml version="1.0"?>
<package format="3">
  <name>keensight</name>
  <version>0.5.0</version>
  <description>Perception for drones and vehicles on ROS 2</description>
  <maintainer email="maintainers@keensight.example">Keensight maintainers</maintainer>
  <license>AGPL-3.0-only</license>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>cv_bridge</test_depend>
  <test_depend>launch_pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
