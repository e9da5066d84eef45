# The tools. datperf uses the public API alone, so it runs on any provider.
TOOLS_COMMON = tools/common/json.c tools/common/json.h tools/common/report.c tools/common/report.h

bin_PROGRAMS += datperf
dist_man_MANS += doc/man/datperf.1
datperf_LDADD = libdat2.la
datperf_SOURCES = \
	tools/datperf/adapter.c \
	tools/datperf/adapter.h \
	tools/datperf/await.c \
	tools/datperf/await.h \
	tools/datperf/batch.c \
	tools/datperf/batch.h \
	tools/datperf/channel.c \
	tools/datperf/channel.h \
	tools/datperf/child.c \
	tools/datperf/child.h \
	tools/datperf/connect.c \
	tools/datperf/control.c \
	tools/datperf/control.h \
	tools/datperf/link.c \
	tools/datperf/link.h \
	tools/datperf/main.c \
	tools/datperf/options.c \
	tools/datperf/options.h \
	tools/datperf/output.c \
	tools/datperf/output.h \
	tools/datperf/payload.c \
	tools/datperf/payload.h \
	tools/datperf/rdma.c \
	tools/datperf/send.c \
	tools/datperf/stats.c \
	tools/datperf/stats.h \
	tools/datperf/sweep.c \
	tools/datperf/sweep.h \
	$(TOOLS_COMMON)

# It also links the registry's reader and its search for ports, to say why an adapter does not open.
bin_PROGRAMS += datinfo
dist_man_MANS += doc/man/datinfo.1 doc/man/dat.conf.5
datinfo_CPPFLAGS = $(DAT_CONF_CPPFLAGS)
datinfo_LDADD = libdat2.la -ldl
datinfo_SOURCES = \
	tools/datinfo/adapters.c \
	tools/datinfo/attributes.c \
	tools/datinfo/check.c \
	tools/datinfo/commands.h \
	tools/datinfo/diagnose.c \
	tools/datinfo/environment.c \
	tools/datinfo/main.c \
	tools/datinfo/output.c \
	tools/datinfo/output.h \
	tools/datinfo/probe.c \
	tools/datinfo/probe.h \
	tools/datinfo/rig.c \
	tools/datinfo/rig.h \
	tools/datinfo/selftest/features.c \
	tools/datinfo/selftest/limits.c \
	tools/datinfo/selftest/selftest.c \
	tools/datinfo/selftest/teardown.c \
	tools/datinfo/selftest/trials.h \
	tools/datinfo/survey.c \
	tools/datinfo/survey.h \
	$(DAT_CONF_FILES) \
	$(DAT_PORTS_FILES) \
	$(TOOLS_COMMON)

bin_PROGRAMS += datstat
dist_man_MANS += doc/man/datstat.1
datstat_CPPFLAGS = $(AM_CPPFLAGS)
datstat_LDADD = libdat2.la
datstat_SOURCES = \
	tools/datstat/ask.c \
	tools/datstat/datstat.h \
	tools/datstat/diagnose.c \
	tools/datstat/host.c \
	tools/datstat/json.c \
	tools/datstat/main.c \
	tools/datstat/sample.c \
	tools/datstat/text.c \
	dat/stamp.c \
	$(TOOLS_COMMON)
