# libdaplofa: the provider core and its transports.
