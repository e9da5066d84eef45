# The manual. The man pages refer to its pages, and those to each other, so all are installed.
EXTRA_DIST += README.md
dist_doc_DATA = doc/architecture.md doc/backends.md
dist_doc_DATA += doc/shm.md doc/testing.md
dist_doc_DATA += doc/teardown.md
dist_doc_DATA += doc/features.md doc/managers.md
dist_doc_DATA += doc/contributing.md doc/migrating.md doc/mpi.md doc/soft-rdma.md
dist_doc_DATA += doc/packaging.md doc/troubleshooting.md

dist_man_MANS += doc/man/dat.7 doc/man/libdat.7 $(CALL_PAGES)
CALL_PAGES = \
	doc/man/dat_cno_create.3 \
	doc/man/dat_cr_accept.3 \
	doc/man/dat_ep_connect.3 \
	doc/man/dat_ep_create.3 \
	doc/man/dat_ep_post_send.3 \
	doc/man/dat_evd_create.3 \
	doc/man/dat_extension_op.3 \
	doc/man/dat_get_handle_type.3 \
	doc/man/dat_ia_open.3 \
	doc/man/dat_ia_query.3 \
	doc/man/dat_ib_collective_barrier.3 \
	doc/man/dat_ib_post_send_ud.3 \
	doc/man/dat_ib_query_counters.3 \
	doc/man/dat_lmr_create.3 \
	doc/man/dat_psp_create.3 \
	doc/man/dat_pz_create.3 \
	doc/man/dat_registry_list_providers.3 \
	doc/man/dat_rmr_create.3 \
	doc/man/dat_srq_create.3 \
	doc/man/dat_strerror.3

# A page serves several calls. Each other name in its NAME section gets a page that points to it.
EXTRA_DIST += doc/man/names.sed
each_man_alias = set -e; for page in $(CALL_PAGES); do \
	for name in `$(SED) -nf $(srcdir)/doc/man/names.sed $(srcdir)/$$page`; do \
	test $$page != doc/man/$$name.3 || continue; alias="$(DESTDIR)$(man3dir)/$$name.3";

install-data-hook:
	$(MKDIR_P) "$(DESTDIR)$(man3dir)"
	$(each_man_alias) rm -f "$$alias"; \
		echo ".so man3/$${page##*/}" >"$$alias"; chmod 644 "$$alias"; done; done

uninstall-hook:
	$(each_man_alias) rm -f "$$alias"; done; done
dist_doc_DATA += doc/settings.md
dist_doc_DATA += doc/performance.md doc/latency.svg doc/bandwidth.svg
