# The manual.
EXTRA_DIST += README.md doc/architecture.md
EXTRA_DIST += doc/shm.md doc/testing.md
EXTRA_DIST += doc/teardown.md
EXTRA_DIST += doc/features.md
