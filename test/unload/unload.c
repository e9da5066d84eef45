// SPDX-License-Identifier: BSD-2-Clause
/*
 * Load libdat2 privately, send a message through an adapter, and unload it, over and over. Fails
 * if descriptors, threads, mappings, pinned pages or the heap grow. Run it with HEAP_UNCACHED.
 */
#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <dat2/udat.h>

#include "census.h"

#define PATIENCE_US 20000000

static void *library;

static void *find(const char *name)
{
	void *symbol = dlsym(library, name);

	if (!symbol)
		errx(EXIT_FAILURE, "%s", dlerror());
	return symbol;
}

static void check(const char *name, DAT_RETURN ret)
{
	if (ret)
		errx(EXIT_FAILURE, "%s gave %#x", name, ret);
}

#define CALL(name, ...) check(#name, ((__typeof__(&(name)))find(#name))(__VA_ARGS__))

static DAT_EVENT_DATA expect(DAT_EVD_HANDLE evd, DAT_EVENT_NUMBER number)
{
	DAT_EVENT event;
	DAT_COUNT nmore;

	CALL(dat_evd_wait, evd, PATIENCE_US, 1, &event, &nmore);
	if (event.event_number != number)
		errx(EXIT_FAILURE, "event %#x, not %#x", event.event_number, number);
	return event.event_data;
}

static void connect_eps(DAT_IA_HANDLE ia, DAT_EVD_HANDLE evd, DAT_EP_HANDLE eps[2])
{
	DAT_CONN_QUAL qual;
	DAT_PSP_HANDLE psp;
	DAT_IA_ATTR attr;

	CALL(dat_ia_query, ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL);
	CALL(dat_psp_create_any, ia, &qual, evd, DAT_PSP_CONSUMER_FLAG, &psp);
	CALL(dat_ep_connect, eps[0], attr.ia_address_ptr, qual, PATIENCE_US, 0, NULL,
	     DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
	CALL(dat_cr_accept,
	     expect(evd, DAT_CONNECTION_REQUEST_EVENT).cr_arrival_event_data.cr_handle, eps[1], 0,
	     NULL);
	for (int i = 0; i < 2; i++)
		expect(evd, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static void send_message(DAT_IA_HANDLE ia)
{
	static char buffer[2][8];
	DAT_LMR_TRIPLET segment = { (uintptr_t)buffer[1], sizeof(buffer[1]), 0 };
	const DAT_DTO_COOKIE cookie = { 0 };
	DAT_EP_HANDLE eps[2];
	DAT_EVD_HANDLE evd;
	DAT_LMR_HANDLE lmr;
	DAT_PZ_HANDLE pz;

	memcpy(buffer, "message\0-------", sizeof(buffer));
	CALL(dat_pz_create, ia, &pz);
	CALL(dat_evd_create, ia, 8, DAT_HANDLE_NULL,
	     DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &evd);
	CALL(dat_lmr_create, ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){ .for_va = buffer },
	     sizeof(buffer), pz, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &segment.lmr_context,
	     NULL, NULL, NULL);
	for (int i = 0; i < 2; i++)
		CALL(dat_ep_create, ia, pz, evd, evd, evd, NULL, &eps[i]);
	CALL(dat_ep_post_recv, eps[1], 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG);
	connect_eps(ia, evd, eps);
	segment.virtual_address = (uintptr_t)buffer[0];
	CALL(dat_ep_post_send, eps[0], 1, &segment, cookie, DAT_COMPLETION_DEFAULT_FLAG);
	for (int i = 0; i < 2; i++)
		expect(evd, DAT_DTO_COMPLETION_EVENT);
	if (strcmp(buffer[1], "message") != 0)
		errx(EXIT_FAILURE, "the message did not arrive");
}

static void cycle(const char *path, char *adapter, long times)
{
	while (times--) {
		DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
		if (!library)
			errx(EXIT_FAILURE, "%s", dlerror());
		CALL(dat_ia_openv, adapter, 8, &async_evd, &ia, DAT_VERSION_MAJOR,
		     DAT_VERSION_MINOR, DAT_FALSE);
		send_message(ia);
		CALL(dat_ia_close, ia, DAT_CLOSE_ABRUPT_FLAG);
		dlclose(library);
	}
}

int main(int argc, char **argv)
{
	const long cycles = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
	struct census before, after;
	size_t heap;

	if (cycles < 1)
		errx(2, "usage: unload LIBDAT2 ADAPTER CYCLES");
	cycle(argv[1], argv[2], 1);
	before = census_take();
	cycle(argv[1], argv[2], HEAP_WARM_UP);
	heap = heap_in_use();
	cycle(argv[1], argv[2], cycles);
	if (heap_in_use() >= heap + (size_t)cycles * HEAP_LEAK_BYTES)
		errx(EXIT_FAILURE, "the heap grew from %zu to %zu bytes", heap, heap_in_use());
	after = census_take();
	if (!census_equal(before, after))
		errx(EXIT_FAILURE, "%s became %s", census_format(before).text,
		     census_format(after).text);
	return EXIT_SUCCESS;
}
