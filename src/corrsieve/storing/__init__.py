"""Pickles that outlive the layout of the package.

`state` has the mixin that writes and reads them. `homes` says where the classes that they hold
live today, and serves the module paths that format 1 named.
"""
