# The provider suites on the same-host transport, in each of its ways to reach a peer's memory.
NATIVE_CHECKS = test/native/direct test/native/ring test/native/refused test/native/own-malloc
EXTRA_DIST += $(NATIVE_CHECKS) test/native/on-shm
check_PROGRAMS += test/native/refuse-vm

if HAVE_CHECK
TESTS += $(NATIVE_CHECKS)
endif
