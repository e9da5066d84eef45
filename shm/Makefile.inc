# The same-host device and its connection manager.
libdaplofa_la_SOURCES += \
	shm/active.c \
	shm/cm.c \
	shm/cm.h \
	shm/copy.c \
	shm/copy.h \
	shm/cq.c \
	shm/device.c \
	shm/device.h \
	shm/direct.c \
	shm/doorbell.c \
	shm/execute.c \
	shm/host.c \
	shm/id.c \
	shm/inspect.c \
	shm/issue.c \
	shm/keys.c \
	shm/memfd.c \
	shm/passive.c \
	shm/peer.c \
	shm/qp.c \
	shm/qp.h \
	shm/receiver.c \
	shm/revoke.c \
	shm/route.c \
	shm/sender.c \
	shm/share.c \
	shm/socket.c \
	shm/srq.c \
	shm/warm.c \
	shm/wire.h
