// SPDX-License-Identifier: BSD-2-Clause
/*
 * Loads libdat and libdat2 into one process, and uses both at once.
 *
 *   both local|global LIBRARY ADAPTER LIBRARY ADAPTER
 */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

/* Every call that is made here has one prototype in both versions. */
#include <dat2/udat.h>

#define CALL(api, name, ...) \
	check(api, #name, ((__typeof__(name) *)dlsym((api)->library, #name))(__VA_ARGS__))

struct api {
	const char *file;
	void *library;
	DAT_UINT32 major, minor;
	DAT_IA_HANDLE ia;
	DAT_EVD_HANDLE evd;
};

static void check(const struct api *api, const char *call, DAT_RETURN ret)
{
	if (ret)
		errx(EXIT_FAILURE, "%s: %s gives %#x", api->file, call, ret);
}

static struct api open_api(const char *file, char *adapter, int scope)
{
	struct api api = { .file = file, .library = dlopen(file, RTLD_LAZY | scope) };
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	if (!api.library)
		errx(EXIT_FAILURE, "%s", dlerror());
	api.major = strstr(file, "libdat2") ? 2 : 1;
	api.minor = api.major == 1 ? 2 : 0;
	CALL(&api, dat_ia_openv, adapter, 8, &async_evd, &api.ia, api.major, api.minor, DAT_FALSE);
	CALL(&api, dat_evd_create, api.ia, 8, NULL, DAT_EVD_SOFTWARE_FLAG, &api.evd);
	return api;
}

/* The version in the attributes, and how much of an event is written, tell the two apart. */
static void use_api(struct api *api)
{
	DAT_EVENT in = { .event_number = DAT_SOFTWARE_EVENT }, out;
	DAT_PROVIDER_ATTR attr;

	CALL(api, dat_ia_query, api->ia, NULL, 0, NULL, DAT_PROVIDER_FIELD_ALL, &attr);
	if (attr.dapl_version_major != api->major || attr.dapl_version_minor != api->minor)
		errx(EXIT_FAILURE, "%s: the provider has the other version", api->file);
	in.event_data.software_event_data.pointer = api;
	memset(&out, 0xff, sizeof(out));
	CALL(api, dat_evd_post_se, api->evd, &in);
	CALL(api, dat_evd_dequeue, api->evd, &out);
	if (out.event_data.software_event_data.pointer != api ||
	    (out.event_data.cr_arrival_event_data.truncate_flag == DAT_FALSE) != (api->major == 2))
		errx(EXIT_FAILURE, "%s: the event has the other version's size", api->file);
}

static void close_api(const struct api *api)
{
	CALL(api, dat_ia_close, api->ia, DAT_CLOSE_ABRUPT_FLAG);
	dlclose(api->library);
}

int main(int argc, char **argv)
{
	struct api first, second;
	int scope;

	if (argc != 6)
		errx(2, "usage: both local|global LIBRARY ADAPTER LIBRARY ADAPTER");
	scope = strcmp(argv[1], "global") ? RTLD_LOCAL : RTLD_GLOBAL;
	first = open_api(argv[2], argv[3], scope);
	second = open_api(argv[4], argv[5], scope);
	use_api(&first);
	use_api(&second);
	close_api(&first);
	use_api(&second);
	first = open_api(argv[2], argv[3], scope);
	close_api(&second);
	use_api(&first);
	close_api(&first);
	return EXIT_SUCCESS;
}
