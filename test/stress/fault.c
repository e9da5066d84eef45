// SPDX-License-Identifier: BSD-2-Clause
/* Count the libraries' acquisitions, and say which one is to fail. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "fault.h"

static const struct fault_plan *chosen;
static atomic_int calls_left;
static atomic_bool started;
static const char *_Atomic fired;

void fault_choose(const struct fault_plan *plan, int nth)
{
	chosen = plan;
	calls_left = nth;
	fired = NULL;
}

void fault_start(void)
{
	started = calls_left > 0;
}

void fault_stop(void)
{
	started = false;
}

const char *fault_fired(void)
{
	return fired;
}

bool fault_is_ours(const void *code)
{
	Dl_info info;

	return dladdr(code, &info) &&
	       (strstr(info.dli_fname, "libdaplofa.so") || strstr(info.dli_fname, "libdat2.so"));
}

/* AddressSanitizer allocates, and so comes here, before it can check anything. */
__attribute__((no_sanitize("address", "undefined"))) bool
fault_strikes(enum fault_kind kind, const char *function, const void *caller)
{
	if (!started || !(chosen->kinds & kind) ||
	    !(chosen->threads & (gettid() == getpid() ? ON_CALLER : ON_EVENT_THREAD)) ||
	    !fault_is_ours(caller))
		return false;
	if (atomic_fetch_sub(&calls_left, 1) != 1)
		return chosen->lasting && fired;
	fired = function;
	return true;
}
