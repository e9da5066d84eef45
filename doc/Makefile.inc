# The manual.
EXTRA_DIST += README.md doc/architecture.md
