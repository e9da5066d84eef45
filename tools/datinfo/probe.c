// SPDX-License-Identifier: BSD-2-Clause
/* Opens an adapter as a program would, and keeps what the libraries say about it. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dat/private.h"
#include "dat/stamp.h"
#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/probe.h"

#define PROVIDER_PREFIX "dapl-ng["

static __typeof__(datp_ia_origin) *origin_of;
static bool debugging; /* the user asked for a log, so it is not held back */
static int held = -1, real_stderr = -1;

static bool asks_for_more(enum dat_variable_id id)
{
	return dat_variable_read(id).number & ~dat_variables[id].preset;
}

void probe_prepare(void)
{
	static const enum dat_variable_id logging[] = { VAR_DAT_DBG_TYPE, VAR_DAT_DBG_DEST,
							VAR_DAPL_DBG_TYPE, VAR_DAPL_DBG_DEST };
	Dl_info registry = { .dli_fname = "libdat2.so.2" };

	/* Looked up by hand, so that the wrong library gets this message and not the loader's. */
	origin_of =
		(__typeof__(origin_of))dlvsym(RTLD_DEFAULT, "datp_ia_origin", DAT_PRIVATE_VERSION);
	v1_calls = dlvsym(RTLD_DEFAULT, "datp_calls", DAT_PRIVATE_VERSION);
	if (!origin_of || !v1_calls) {
		dladdr(dlsym(RTLD_NEXT, "dat_ia_openv"), &registry);
		fatal("%s is not the libdat2 that came with this datinfo: remove it, or put ours first with LD_LIBRARY_PATH",
		      registry.dli_fname);
	}
	debugging = asks_for_more(VAR_DAT_DBG_TYPE) || asks_for_more(VAR_DAPL_DBG_TYPE);
	for (size_t i = 0; i < sizeof(logging) / sizeof(logging[0]) && !debugging; i++)
		unsetenv(dat_variables[logging[i]].name);
}

static void redirect(int fd)
{
	fflush(stdout);
	if (dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
		fatal("cannot redirect the libraries' messages: %s", strerror(errno));
}

void capture_begin(void)
{
	if (debugging)
		return;
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	held = memfd_create("messages", MFD_CLOEXEC);
	if (real_stderr < 0 || held < 0)
		fatal("cannot redirect the libraries' messages: %s", strerror(errno));
	redirect(held);
}

void capture_end(char message[SENTENCE_SIZE])
{
	const char *text;
	char *stamp;
	ssize_t got;

	*message = '\0';
	if (debugging)
		return;
	redirect(real_stderr);
	got = pread(held, message, SENTENCE_SIZE - 1, 0);
	close(held);
	close(real_stderr);
	message[got > 0 ? got : 0] = '\0';
	message[strcspn(message, "\n")] = '\0';
	stamp = strstr(message, DAT_STAMP_START);
	if (stamp)
		*stamp = '\0';
	text = strchr(message, ' ');
	if (text && !strncmp(message, PROVIDER_PREFIX, strlen(PROVIDER_PREFIX)))
		memmove(message, text + 1, strlen(text));
}

static void describe(struct probe *probe)
{
	const struct sockaddr *address;
	DAT_EVD_HANDLE async_evd;

	must(dat_ia_query(probe->ia, &async_evd, DAT_IA_FIELD_ALL, &probe->attr,
			  DAT_PROVIDER_FIELD_ALL, &probe->provider),
	     "query an adapter");
	probe->origin = origin_of(probe->ia);
	address = probe->attr.ia_address_ptr;
	if (!address ||
	    getnameinfo(address,
			address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
							 sizeof(struct sockaddr_in),
			probe->address, sizeof(probe->address), NULL, 0, NI_NUMERICHOST))
		*probe->address = '\0';
}

void probe_open(struct probe *probe, const struct survey *survey, const char *name,
		enum dat_api api)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	char message[SENTENCE_SIZE];
	DAT_RETURN ret;

	memset(probe, 0, sizeof(*probe));
	probe->name = name;
	probe->api = api;
	capture_begin();
	if (api == DAT_API_1_2)
		ret = v1_calls->ia_openv((char *)name, 8, &async_evd, &probe->ia, 1, 2, DAT_FALSE);
	else
		ret = dat_ia_open((char *)name, 8, &async_evd, &probe->ia);
	capture_end(message);
	if (ret) {
		diagnose(probe, survey, ret, message);
		return;
	}
	if (*message)
		report("%s: %s", name, message);
	describe(probe);
}

void probe_close(struct probe *probe)
{
	if (probe->state == ADAPTER_OPENS)
		must(dat_ia_close(probe->ia, DAT_CLOSE_ABRUPT_FLAG), "close an adapter");
}

const char *probe_attribute(const struct probe *probe, const char *name)
{
	for (DAT_COUNT i = 0; i < probe->provider.num_provider_specific_attr; i++)
		if (!strcmp(probe->provider.provider_specific_attr[i].name, name))
			return probe->provider.provider_specific_attr[i].value;
	return "";
}
