# The connection manager over TCP, and the message that it shares with openib_ucm.
libdaplofa_la_SOURCES += \
	openib_scm/active.c \
	openib_scm/cm.c \
	openib_scm/id.c \
	openib_scm/listen.c \
	openib_scm/message.c \
	openib_scm/message.h \
	openib_scm/passive.c \
	openib_scm/path.c \
	openib_scm/scm.h
