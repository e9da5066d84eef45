# The examples. They get none of the project's defines, as they get none from a reader.
check_PROGRAMS += examples/pingpong
examples_pingpong_CPPFLAGS = -I$(srcdir)/dat/include
examples_pingpong_LDADD = libdat2.la

check_PROGRAMS += examples/epoll
examples_epoll_CPPFLAGS = -I$(srcdir)/dat/include
examples_epoll_LDADD = libdat2.la
