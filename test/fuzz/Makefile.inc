# The fuzzers, which test/fuzz/run builds and runs. They need clang, whatever CC is.
FUZZ_CC = clang
FUZZ_SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OPTIMIZE = -O0 -gline-tables-only

fuzz_objects = $(patsubst %.c,test/fuzz/objects/%.o,$(filter %.c,$1))
FUZZ_PROVIDER = $(call fuzz_objects,$(libdaplofa_la_SOURCES) test/fuzz/consumer.c test/fuzz/peer.c)
FUZZ_WRAPS = -Wl,--wrap=shm_file_create,--wrap=shm_file_map,--wrap=shm_file_unmap
FUZZ_LINK = $(FUZZ_CC) $(FUZZ_SANITIZE) -fsanitize=fuzzer -o $@ $(filter %.o,$^)
FUZZ_LINK_PROVIDER = $(FUZZ_LINK) $(FUZZ_WRAPS) -L.libs -ldat2 $(RDMA_LIBS) \
	'-Wl,-rpath,$$ORIGIN/../../.libs,--disable-new-dtags'

# The RDMA back ends are only linked, and never run.
test/fuzz/objects/openib_cma/%.o: FUZZ_SANITIZE =
test/fuzz/objects/verbs/%.o: FUZZ_SANITIZE =
test/fuzz/objects/openib_ucm/queue.o: FUZZ_SANITIZE =
test/fuzz/objects/test/fuzz/memory.o: FUZZ_OPTIMIZE += -O2

test/fuzz/objects/%.o: %.c $(filter %.h,$(libdaplofa_la_SOURCES) $(DAT_CONF_FILES)) \
		$(wildcard $(srcdir)/test/fuzz/*.h) config.h
	@$(MKDIR_P) $(@D)
	$(AM_V_CC)$(FUZZ_CC) $(DEFS) -I. $(DAT_CONF_CPPFLAGS) $(AM_CFLAGS) $(RDMA_CFLAGS) \
		$(FUZZ_OPTIMIZE) $(FUZZ_SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

test/fuzz/conf: $(call fuzz_objects,$(DAT_CONF_FILES) test/fuzz/conf.c test/fuzz/fuzz.c)
	$(AM_V_CCLD)$(FUZZ_LINK)

test/fuzz/handshake: $(FUZZ_PROVIDER) libdat2.la \
		$(call fuzz_objects,test/fuzz/handshake.c test/fuzz/fuzz.c)
	$(AM_V_CCLD)$(FUZZ_LINK_PROVIDER)

test/fuzz/ring: $(FUZZ_PROVIDER) libdat2.la \
		$(call fuzz_objects,test/fuzz/ring.c test/fuzz/memory.c test/fuzz/work.c test/fuzz/fuzz.c)
	$(AM_V_CCLD)$(FUZZ_LINK_PROVIDER)

# These two have a model in place of the core, and ucm's has one in place of its QP.
FUZZ_MODEL = dapl/address.c test/fuzz/core.c test/fuzz/core_loop.c test/fuzz/fuzz.c \
	$(filter openib_scm/%,$(libdaplofa_la_SOURCES))

test/fuzz/scm: $(call fuzz_objects,$(FUZZ_MODEL) test/fuzz/scm.c)
	$(AM_V_CCLD)$(FUZZ_LINK)

test/fuzz/ucm: $(call fuzz_objects,$(FUZZ_MODEL) test/fuzz/ucm.c \
		$(filter-out %/queue.c,$(filter openib_ucm/%,$(libdaplofa_la_SOURCES))))
	$(AM_V_CCLD)$(FUZZ_LINK)

CLEANFILES += test/fuzz/conf test/fuzz/handshake test/fuzz/ring test/fuzz/scm test/fuzz/ucm
CLEANFILES += $(wildcard test/fuzz/objects/*/*.o test/fuzz/objects/*/*/*.o)
EXTRA_DIST += test/fuzz/conf.c test/fuzz/consumer.c test/fuzz/fuzz.c test/fuzz/fuzz.h \
	test/fuzz/handshake.c test/fuzz/memory.c test/fuzz/memory.h test/fuzz/peer.c \
	test/fuzz/rig.h test/fuzz/ring.c test/fuzz/run test/fuzz/work.c test/fuzz/work.h
EXTRA_DIST += test/fuzz/core.c test/fuzz/core.h test/fuzz/core_loop.c test/fuzz/scm.c test/fuzz/ucm.c
