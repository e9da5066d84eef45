# The device that moves bytes with libibverbs.
libdaplofa_la_SOURCES += \
	verbs/ah.c \
	verbs/async.c \
	verbs/backlog.c \
	verbs/completion.c \
	verbs/cq.c \
	verbs/device.c \
	verbs/hca.c \
	verbs/memory.c \
	verbs/notify.c \
	verbs/post.c \
	verbs/qedr_depth.c \
	verbs/qp.c \
	verbs/qp_stop.c \
	verbs/quirks.c \
	verbs/quirks.h \
	verbs/siw_mmap.c \
	verbs/siw_sigpipe.c \
	verbs/srq.c \
	verbs/verbs.h \
	verbs/window.c
