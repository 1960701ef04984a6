"""Named agents, put together from parts, and the one agent-environment loop."""

import importlib
import pkgutil

# Importing an agent's module registers its name.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
