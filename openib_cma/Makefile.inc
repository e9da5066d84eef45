# The connection manager over librdmacm.
libdaplofa_la_SOURCES += \
	openib_cma/active.c \
	openib_cma/cm.c \
	openib_cma/cma.h \
	openib_cma/event.c \
	openib_cma/first_send.c \
	openib_cma/id.c \
	openib_cma/inspect.c \
	openib_cma/passive.c \
	openib_cma/siw_probe.c \
	openib_cma/siw_socket.c \
	openib_cma/siw_silence.c
