// SPDX-License-Identifier: BSD-2-Clause
/*
 * The profiles, from rdma-core's providers/ and the kernel's drivers/infiniband/hw/. Where a limit
 * comes from firmware, the value is a typical one, or for qedr's depths an awkward one.
 */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model.h"

enum {
	MANY_READS = 1 << 21
};

static const struct profile profiles[] = {
	{
		.name = "mlx5", /* ConnectX-5 */
		.vendor_id = 0x02c9,
		.vendor_part_id = 0x1017,
		.depth = 32768,
		.sges = 30,
		.read_sges = 30,
		.max_inline = 828,
		.reads_in = 16,
		.reads_out = 16,
		.reads_in_all = MANY_READS,
		.max_message = 1U << 30,
		.windows_flagged = WINDOWS_BOTH,
		.windows_working = WINDOWS_BOTH,
		.reports_max_mw = true,
		.srqs = true,
		.atomics = true,
		.resize = RESIZE_WORKS,
		.behaviours =
			PINS_QUEUES | SIZES_QUEUE_IN_BYTES | SCATTERS_IN_POLL | WINDOWS_UP_TO_2_GIB,
	},
	{
		.name = "mlx4", /* ConnectX-3 */
		.vendor_id = 0x02c9,
		.vendor_part_id = 0x1003,
		.depth = 16351,
		.sges = 32,
		.read_sges = 30,
		.max_inline = 1024,
		.reads_in = 16,
		.reads_out = 128,
		.reads_in_all = MANY_READS,
		.max_message = 1U << 30,
		.windows_flagged = WINDOWS_BOTH,
		.windows_working = WINDOWS_BOTH,
		.srqs = true,
		.atomics = true,
		.resize = RESIZE_WORKS,
		.behaviours = PINS_QUEUES,
	},
	{
		.name = "irdma", /* E810, with rdma-core 37 to 43 */
		.vendor_id = 0x8086,
		.vendor_part_id = 0x1592,
		.depth = 4063,
		.sges = 13,
		.read_sges = 13,
		.max_inline = 101,
		.reads_in = 127,
		.reads_out = 255,
		.max_message = INT32_MAX,
		.windows_flagged = WINDOWS_1,
		.windows_working = WINDOWS_1,
		.reports_max_mw = true,
		.resize = RESIZE_WORKS,
		.behaviours = PINS_QUEUES | INLINES_FIRST_SGE | HIDES_READ_DEPTHS,
	},
	{
		.name = "hfi1", /* Omni-Path 100 */
		.vendor_id = 0x1175,
		.vendor_part_id = 0x24f0,
		.depth = 16383,
		.sges = 96,
		.read_sges = 96,
		.reads_in = 16,
		.reads_out = 255,
		.max_message = 1U << 31,
		.srqs = true,
		.atomics = true,
		.resize = RESIZE_WORKS,
		.leftovers = LEFTOVERS_STAY,
		.behaviours = IGNORES_INLINE,
	},
	{
		.name = "cxgb4", /* T6 */
		.vendor_id = 0x1425,
		.vendor_part_id = 0x6407,
		.depth = 8176,
		.sges = 4,
		.read_sges = 1,
		.max_inline = 280,
		.reads_in = 32,
		.reads_out = 32,
		.reads_in_all = 4096,
		.max_message = UINT32_MAX,
		.windows_flagged = WINDOWS_1,
		.srqs = true,
		.behaviours = FENCES_ONLY_SENDS | QP_ERROR_IS_DEVICE_FATAL | DESTROY_RACES_POLL,
	},
	{
		.name = "bnxt_re", /* BCM57414, with rdma-core 51 to 60 */
		.vendor_id = 0x14e4,
		.vendor_part_id = 0x16d7,
		.depth = 16383,
		.sges = 6,
		.read_sges = 6,
		.max_inline = 96,
		.reads_in = 126,
		.reads_out = 126,
		.max_message = 1U << 30,
		.windows_flagged = WINDOWS_BOTH,
		.reports_max_mw = true,
		.srqs = true,
		.resize = RESIZE_UNMAPS,
		.behaviours = PINS_QUEUES | LEAVES_ERRNO | LACKS_INVALIDATE,
	},
	{
		.name = "qedr", /* FastLinQ 41000 */
		.vendor_id = 0x1077,
		.vendor_part_id = 0x8070,
		.depth = 4095,
		.receive_depth = 2047,
		.sges = 4,
		.read_sges = 4,
		.max_inline = 256,
		.reads_in = 32,
		.reads_out = 128,
		.max_message = 1U << 31,
		.reports_max_mw = true,
		.srqs = true,
		.atomics = true,
		.leftovers = LEFTOVERS_ARE_FATAL,
		.behaviours = PINS_QUEUES | DESTROY_RACES_POLL | FLUSH_LEAVES_FIELDS,
	},
};

const struct profile *profile;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int cancel_state; /* of the thread that has the lock */

/* A software device's doorbell is a write(), at which a thread could be cancelled. */
void model_lock(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	pthread_mutex_lock(&lock);
	cancel_state = state;
}

void model_unlock(void)
{
	const int state = cancel_state, error = errno;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(state, NULL);
	errno = error;
}

void model_fail(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fprintf(stderr, "profile %s: ", profile ? profile->name : "unknown");
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

void *model_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		model_fail("out of memory");
	return memory;
}

__attribute__((constructor)) static void choose_profile(void)
{
	const char *name = getenv("DAPL_TEST_PROFILE");

	for (size_t i = 0; name && i < sizeof(profiles) / sizeof(profiles[0]); i++)
		if (!strcmp(name, profiles[i].name))
			profile = &profiles[i];
	if (!profile)
		model_fail("set DAPL_TEST_PROFILE to the name of a driver in drivers.c");
	model.rdma_core = dlopen("librdmacm.so.1", RTLD_NOW);
	if (!model.rdma_core)
		model_fail("%s", dlerror());
	pthread_atfork(model_lock, model_unlock, model_unlock);
}
