# The benchmarks' programs. They run in place, on the libraries that LD_LIBRARY_PATH names.
BENCH_LDFLAGS = -no-install -Wl,--enable-new-dtags
BENCH_RIG = bench/rig.c bench/rig.h tools/common/report.c tools/common/report.h

EXTRA_DIST += bench/callgrind.awk bench/count.sh bench/instructions

check_PROGRAMS += bench/count
bench_count_SOURCES = bench/count.c bench/count.h bench/count_dat.c bench/count_verbs.c $(BENCH_RIG)
bench_count_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS)
bench_count_LDFLAGS = $(BENCH_LDFLAGS)
bench_count_LDADD = libdat2.la $(RDMA_LIBS)
