# The connection manager over a datagram queue pair.
libdaplofa_la_SOURCES += \
	openib_ucm/cm.c \
	openib_ucm/handshake.c \
	openib_ucm/id.c \
	openib_ucm/queue.c \
	openib_ucm/receive.c \
	openib_ucm/send.c \
	openib_ucm/ucm.h
