cmake_minimum_required(VERSION 3.16)
project(physfusion_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/Track.msg msg/TrackArray.msg DEPENDENCIES geometry_msgs std_msgs)

# The generator has installed a Python package of this name already, so the modules join it.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${python_dir}/${PROJECT_NAME}" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# Programs run on the Python that was first on the PATH at build time, which has the pip dependencies.
unset(PHYSFUSION_PYTHON CACHE)
find_program(PHYSFUSION_PYTHON python3 PATHS ENV PATH NO_DEFAULT_PATH)
function(install_program name module)
  configure_file(resource/program.in "${CMAKE_BINARY_DIR}/programs/${name}" @ONLY)
  foreach(folder bin lib/${PROJECT_NAME})
    install(PROGRAMS "${CMAKE_BINARY_DIR}/programs/${name}" DESTINATION ${folder})
  endforeach()
endfunction()
install_program(physfusion cli.main)
install_program(physfusion_node ros.main)
install_program(physfusion_play ros.player)
install_program(physfusion_watchdog ros.watchdog)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
