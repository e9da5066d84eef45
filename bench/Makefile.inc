# The benchmarks' programs. They run in place, on the libraries that LD_LIBRARY_PATH names.
BENCH_LINK_FLAGS = -no-install -Wl,--enable-new-dtags
BENCH_RIG = bench/rig.c bench/rig.h tools/common/report.c tools/common/report.h

EXTRA_DIST += scripts/bench
EXTRA_DIST += bench/callgrind.awk bench/count.sh bench/instructions bench/measure bench/native.sh \
	bench/plot.gp bench/report.awk bench/rows bench/rxe.sh bench/series.awk bench/stats.awk

check_PROGRAMS += bench/count
bench_count_SOURCES = bench/count.c bench/count.h bench/count_dat.c bench/count_verbs.c $(BENCH_RIG)
bench_count_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
bench_count_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_count_LDADD = libdat2.la $(RDMA_LIBS)

check_PROGRAMS += bench/signals
bench_signals_SOURCES = bench/signals.c $(BENCH_RIG)
bench_signals_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
bench_signals_LDFLAGS = $(BENCH_LINK_FLAGS) -export-dynamic
bench_signals_LDADD = libdat2.la -ldl

check_PROGRAMS += bench/floor bench/scale
bench_floor_SOURCES = bench/floor.c bench/cpu.h tools/common/report.c tools/datperf/child.c \
	tools/datperf/stats.c
bench_floor_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_floor_LDADD = libdat2.la
bench_scale_SOURCES = bench/scale.c bench/cpu.h tools/datperf/stats.c $(BENCH_RIG)
bench_scale_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_scale_LDADD = libdat2.la

check_PROGRAMS += bench/rdmacm bench/writes
bench_rdmacm_SOURCES = bench/rdmacm.c bench/cpu.h tools/common/report.c tools/datperf/child.c \
	tools/datperf/stats.c
bench_rdmacm_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
bench_rdmacm_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_rdmacm_LDADD = libdat2.la $(RDMA_LIBS)
bench_writes_SOURCES = bench/writes.c bench/cpu.h tools/datperf/child.c tools/datperf/stats.c \
	$(BENCH_RIG)
bench_writes_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_writes_LDADD = libdat2.la

# Built only on request, since it needs glibc's allocator, and no sanitizer's.
EXTRA_PROGRAMS = bench/memory
CLEANFILES += bench/memory
bench_memory_SOURCES = bench/memory.c $(BENCH_RIG)
bench_memory_LDFLAGS = $(BENCH_LINK_FLAGS)
bench_memory_LDADD = libdat2.la -ldl
