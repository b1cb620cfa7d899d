"""One folder for each way to find tracks.

A folder's `__init__.py` holds its `MethodSpec`. Loading a config imports it, so it must stay light.
"""
