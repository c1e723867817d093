"""Puts the shipped reader, which lives outside the package, inside the wheel."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["squad_tf", "squad_tf.*"]), "squad_tf.shipped_reader"],
    package_dir={"squad_tf": "squad_tf", "squad_tf.shipped_reader": "saved_models/shipped"},
    package_data={"": ["py.typed", "*.html", "*.json", "*.md", "*.npz"]},
)
