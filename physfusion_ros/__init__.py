"""Radar-camera perception for unmanned surface vehicles."""

from pkgutil import extend_path

# The generated `msg` package is installed apart from these sources.
__path__ = extend_path(__path__, __name__)
