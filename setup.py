"""All settings are in pyproject.toml. This only gets caffepy.pth into editable installs too."""

from setuptools import Distribution, setup


class WithData(Distribution):
    has_data = Distribution.has_data_files  # The name that an editable build asks for.


setup(distclass=WithData)
