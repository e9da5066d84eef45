# libdaplofa: the provider core and its transports.
lib_LTLIBRARIES += libdaplofa.la
libdaplofa_la_SOURCES = \
	dapl/address.c \
	dapl/address.h \
	dapl/api.h \
	dapl/base.h \
	dapl/binding.c \
	dapl/cno.c \
	dapl/cno.h \
	dapl/connect.c \
	dapl/counters.c \
	dapl/counters.h \
	dapl/cr.c \
	dapl/disconnect.c \
	dapl/ep.c \
	dapl/ep.h \
	dapl/ep_attr.c \
	dapl/ep_state.c \
	dapl/evd.c \
	dapl/evd.h \
	dapl/evd_wait.c \
	dapl/extension.c \
	dapl/ia.c \
	dapl/ia.h \
	dapl/ia_query.c \
	dapl/list.h \
	dapl/lmr.c \
	dapl/lmr.h \
	dapl/lock.c \
	dapl/lock.h \
	dapl/log.c \
	dapl/log.h \
	dapl/loop.c \
	dapl/loop.h \
	dapl/object.c \
	dapl/object.h \
	dapl/post.c \
	dapl/post.h \
	dapl/post_quick.c \
	dapl/provider.c \
	dapl/provider.h \
	dapl/pz.c \
	dapl/region.h \
	dapl/rmr.c \
	dapl/rmr.h \
	dapl/settings.c \
	dapl/settings.h \
	dapl/sp.c \
	dapl/sp.h \
	dapl/srq.c \
	dapl/srq.h \
	dapl/srq_post.c \
	dapl/transport.h \
	dapl/wait.c \
	dapl/wait.h \
	dapl/watermark.c \
	dapl/wq.c \
	dapl/wq.h \
	dat/variables.c \
	dat/variables.h \
	openib_cma/active.c \
	openib_cma/adapter.c \
	openib_cma/cma.h \
	openib_cma/completion.c \
	openib_cma/conn.c \
	openib_cma/cq.c \
	openib_cma/device.c \
	openib_cma/first_word.c \
	openib_cma/hca.c \
	openib_cma/memory.c \
	openib_cma/passive.c \
	openib_cma/post.c \
	openib_cma/qp.c \
	openib_cma/silence.c \
	openib_cma/srq.c \
	openib_cma/window.c \
	shm/active.c \
	shm/attach.c \
	shm/bell.c \
	shm/conn.c \
	shm/copy.c \
	shm/copy.h \
	shm/cq.c \
	shm/direct.c \
	shm/hca.c \
	shm/issue.c \
	shm/keys.c \
	shm/memfd.c \
	shm/passive.c \
	shm/receiver.c \
	shm/sender.c \
	shm/shm.h \
	shm/socket.c \
	shm/srq.c \
	shm/wire.h
libdaplofa_la_CFLAGS = $(AM_CFLAGS) $(RDMA_CFLAGS) -fvisibility=hidden -fexceptions
# Never unloaded: stale handles point into it, and the event thread may outlive the last close.
libdaplofa_la_LDFLAGS = -version-info 2:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/dapl/libdaplofa.map
libdaplofa_la_LIBADD = libdat2.la $(RDMA_LIBS)
EXTRA_libdaplofa_la_DEPENDENCIES = dapl/libdaplofa.map
EXTRA_DIST += dapl/libdaplofa.map
