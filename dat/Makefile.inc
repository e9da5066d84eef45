# libdat2: the public headers and the registry.
