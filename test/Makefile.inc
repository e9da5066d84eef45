# The tests.
include test/registry/Makefile.inc
include test/suites/Makefile.inc
