# The tests. scripts/test runs them all; `make check` runs those that need no device.
include test/registry/Makefile.inc
include test/suites/Makefile.inc

EXTRA_DIST += test/rdma-vm test/rdma-vm-guest test/rdma-vm-setup
