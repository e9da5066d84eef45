# Tests that the manual agrees with the code.
DOC_CHECKS = test/doc/install test/doc/man-pages test/doc/messages
TESTS += $(DOC_CHECKS)
EXTRA_DIST += $(DOC_CHECKS)
