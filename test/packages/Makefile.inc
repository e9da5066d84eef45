# The packages, built inside the build directory, and their tests: see doc/packaging.md.
EXTRA_DIST += dapl-ng.spec.in
EXTRA_DIST += debian/changelog debian/control debian/copyright debian/rules debian/source/format \
	debian/dapl-ng-utils.install debian/libdapl-ng-dev.examples debian/libdapl-ng-dev.install \
	debian/libdapl-ng2.docs debian/libdapl-ng2.install debian/libdapl-ng2.lintian-overrides \
	debian/libdapl-ng2.postrm debian/libdapl-ng2.preinst debian/libdapl-ng2.symbols
EXTRA_DIST += test/packages/abi test/packages/clone test/packages/common.sh test/packages/deb \
	test/packages/installed test/packages/libdaplofa.abi test/packages/libdat.abi \
	test/packages/libdat2.abi \
	test/packages/old-dapl.spec test/packages/rpm test/packages/rpmlint.toml \
	test/packages/tarball

.PHONY: rpm deb abi-baseline
RPM_PACKAGER = dapl-ng maintainers <dapl-ng@example.org>

# Debian keeps no RPM database to check BuildRequires against, and would start one in $HOME.
rpm: dist dapl-ng.spec
	rm -rf rpmbuild
	top='$(abs_builddir)/rpmbuild'; \
	if test -e /etc/debian_version; then set -- --nodeps --dbpath "$$top/db"; fi; \
	MAKEFLAGS= rpmbuild -ba "$$@" --define "_topdir $$top" --define "_tmppath $$top/tmp" \
		--define '_sourcedir $(abs_builddir)' --define 'packager $(RPM_PACKAGER)' \
		$(RPMBUILD_FLAGS) dapl-ng.spec

deb: dist
	rm -rf debbuild
	mkdir debbuild
	tar -C debbuild -xzf $(distdir).tar.gz
	cd debbuild/$(distdir) && MAKEFLAGS= dpkg-buildpackage -b --no-sign $(DEBBUILD_FLAGS)
	rm -rf debbuild/$(distdir)

abi-baseline: $(lib_LTLIBRARIES)
	$(srcdir)/test/packages/abi --record .

installcheck-local:
	CC='$(CC)' $(srcdir)/test/packages/installed $(INSTALLCHECK_FLAGS) '$(libdir)' '$(DESTDIR)'

distclean-local:
	rm -rf rpmbuild debbuild
