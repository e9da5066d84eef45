# The provider suites: one program, run on every transport.
