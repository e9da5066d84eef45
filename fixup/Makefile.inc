# What an old glibc lacks, added to its own headers so that the source can be written for a new
# one. configure puts this directory on the include path only where something is missing.
EXTRA_DIST += fixup/fcntl.h fixup/linux/seccomp.h fixup/malloc.h fixup/stdlib.h \
	fixup/sys/mman.h fixup/sys/random.h fixup/unistd.h
