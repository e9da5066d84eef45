# The tests between two guests, which test/cable/run starts.
if HAVE_CHECK
check_PROGRAMS += test/cable-test
test_cable_test_CFLAGS = $(HARNESS_CFLAGS) $(RDMA_CFLAGS)
test_cable_test_LDFLAGS = -no-install
test_cable_test_LDADD = $(HARNESS_LIBS) -ldl
test_cable_test_SOURCES = test/cable/cable.h test/cable/handshakes.c test/cable/link.c \
	test/cable/power.c test/cable/silence.c test/cable/stream.c test/cable/traffic.c
endif

EXTRA_DIST += test/cable/end test/cable/run
