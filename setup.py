"""`pip install .` gives the core and the command line. The ROS package is built by CMakeLists.txt."""

from setuptools import setup

setup()
