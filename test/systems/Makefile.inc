# Builds for the oldest and newest systems, and for other architectures: see doc/testing.md.
EXTRA_DIST += test/systems/beyond-qemu test/systems/build test/systems/jobs.sh \
	test/systems/toolchain
TESTS += test/systems/too-old
EXTRA_DIST += test/systems/too-old
