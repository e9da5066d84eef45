# libdaplofa: the provider core. Each back end adds its own sources.
lib_LTLIBRARIES += libdaplofa.la
libdaplofa_la_SOURCES = \
	dapl/adapter.c \
	dapl/adapter.h \
	dapl/address.c \
	dapl/api.h \
	dapl/attach.c \
	dapl/binding.c \
	dapl/cno.c \
	dapl/cno.h \
	dapl/conn.c \
	dapl/conn.h \
	dapl/conn_order.c \
	dapl/connect.c \
	dapl/control.c \
	dapl/control.h \
	dapl/counters.c \
	dapl/counters.h \
	dapl/cr.c \
	dapl/disconnect.c \
	dapl/dispatch.c \
	dapl/ep.c \
	dapl/ep.h \
	dapl/ep_attr.c \
	dapl/ep_state.c \
	dapl/evd.c \
	dapl/evd.h \
	dapl/evd_post.c \
	dapl/evd_wait.c \
	dapl/extension.c \
	dapl/fd.c \
	dapl/handshake.c \
	dapl/ia.c \
	dapl/ia.h \
	dapl/ia_event.c \
	dapl/ia_query.c \
	dapl/lmr.c \
	dapl/lmr.h \
	dapl/lock.c \
	dapl/log.c \
	dapl/loop.c \
	dapl/loop.h \
	dapl/object.c \
	dapl/object.h \
	dapl/params.c \
	dapl/post.c \
	dapl/post.h \
	dapl/post_plain.c \
	dapl/post_request.c \
	dapl/provider.c \
	dapl/provider.h \
	dapl/pz.c \
	dapl/region.c \
	dapl/region.h \
	dapl/rmr.c \
	dapl/rmr.h \
	dapl/settings.c \
	dapl/sp.c \
	dapl/sp.h \
	dapl/srq.c \
	dapl/srq.h \
	dapl/srq_post.c \
	dapl/stat.c \
	dapl/stat.h \
	dapl/stat_records.c \
	dapl/stat_wire.h \
	dapl/timer.c \
	dapl/ud.c \
	dapl/ud.h \
	dapl/ud_ah.c \
	dapl/user.c \
	dapl/wait.c \
	dapl/watermark.c \
	dapl/worker.c \
	dapl/wq.c \
	dapl/wq.h \
	dapl/wq_success.c \
	dapl/backend/address.h \
	dapl/backend/base.h \
	dapl/backend/cm.h \
	dapl/backend/device.h \
	dapl/backend/list.h \
	dapl/backend/lock.h \
	dapl/backend/log.h \
	dapl/backend/loop.h \
	dapl/backend/report.h \
	dapl/backend/settings.h \
	dapl/backend/status.h \
	dapl/backend/wait.h \
	dat/job.c \
	dat/job.h \
	dat/stamp.c \
	dat/stamp.h \
	dat/variables.c \
	dat/variables.h
libdaplofa_la_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS) -fvisibility=hidden -fexceptions
# Never unloaded: stale handles point into it, and the event thread may outlive the last close.
libdaplofa_la_LDFLAGS = -version-info 2:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/dapl/libdaplofa.map
libdaplofa_la_LIBADD = libdat2.la $(RDMA_LIBS)
EXTRA_libdaplofa_la_DEPENDENCIES = dapl/libdaplofa.map
EXTRA_DIST += dapl/libdaplofa.map
