# Message types that have no wheel, declared field for field so that they are the same on the wire.
# scripts/env copies this file and the manifest beside one of the msg folders, and builds that.
cmake_minimum_required(VERSION 3.16)
get_filename_component(name "${CMAKE_SOURCE_DIR}" NAME)
project(${name})

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages RELATIVE "${CMAKE_SOURCE_DIR}" msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES geometry_msgs std_msgs)
ament_package()
