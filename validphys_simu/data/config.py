"""Runcard rules for data, which precede the host's."""

from reportengine.configparser import ConfigMetaClass


class DataConfigMixin(metaclass=ConfigMetaClass):
    """Precedes a host Config class, whose environment has our loader."""
