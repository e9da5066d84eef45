# Tests of the headers and the registry. They need no device.
