// SPDX-License-Identifier: BSD-2-Clause
/* Run a scenario once for each of its acquisitions, and judge how each run fails. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "holdings.h"
#include "rig.h"

#define BOTH (ON_CALLER | ON_EVENT_THREAD)

/* How a child exits when its scenario has passed. */
enum {
	FIRED = 70,
	NOT_FIRED,
	UNSUPPORTED
};

static const struct fault_plan plans[] = {
	{ "calls of the consumer's thread", FAULT_ANY, ON_CALLER, false },
	{ "calls of the event thread", FAULT_ANY, ON_EVENT_THREAD, false },
	{ "points at which memory runs out", FAULT_HEAP, BOTH, true },
	/* The pools of handles are mapped once in the life of a process. */
	{ "mappings of a new process", FAULT_MAPPING, BOTH, false },
};

static int turn;
static bool blamed, unsupported;

static const char *describe_run(void)
{
	static char text[80];

	snprintf(text, sizeof(text), "run %d, with %s failing", turn,
		 fault_fired() ? fault_fired() : "nothing");
	return text;
}

void run_abort(const char *file, int line, const char *what, unsigned int code)
{
	fault_stop();
	ck_abort_msg("%s: %s:%d: %s (%#x)", describe_run(), basename(file), line, what, code);
	abort();
}

void blame_fault(const char *what, unsigned int code)
{
	if (!fault_fired())
		run_abort(HERE, what, code);
	fault_stop();
}

bool step_failed(const char *file, int line, const char *call, DAT_RETURN ret)
{
	if (ret == DAT_SUCCESS)
		return false;
	if (!fault_fired() || blamed || DAT_GET_TYPE(ret) != DAT_INSUFFICIENT_RESOURCES)
		run_abort(file, line, call, ret);
	fault_stop();
	blamed = true;
	return true;
}

static bool run(void (*scenario)(struct rig *r), const struct fault_plan *plan, int nth)
{
	struct rig rig = { 0 };

	turn = nth;
	blamed = false;
	fault_choose(plan, nth);
	scenario(&rig);
	fault_stop();
	unsupported = rig.unsupported;
	return fault_fired();
}

static int sweep_here(void (*scenario)(struct rig *r), const struct fault_plan *plan)
{
	struct holdings before;
	int nth = 0;

	/* The C library and rdma-core keep some of what they get on first use. */
	run(scenario, plan, 0);
	holdings_cache_stacks();
	before = holdings_at_rest();
	while (run(scenario, plan, nth + 1)) {
		holdings_expect(&before, describe_run());
		nth++;
	}
	holdings_expect(&before, describe_run());
	return nth;
}

static int sweep_in_children(void (*scenario)(struct rig *r), const struct fault_plan *plan)
{
	for (int nth = 0;; nth++) {
		const pid_t child = fork();
		int status = 0;

		if (!child && run(scenario, plan, nth + 1))
			_exit(FIRED);
		if (!child)
			_exit(unsupported ? UNSUPPORTED : NOT_FIRED);
		ck_assert_int_eq(waitpid(child, &status, 0), child);
		ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) >= FIRED,
			      "run %d ended with wait status %#x", nth + 1, status);
		unsupported = WEXITSTATUS(status) == UNSUPPORTED;
		if (WEXITSTATUS(status) != FIRED)
			return nth;
	}
}

/* The first two plans fail each call once. */
int sweep_count(void)
{
	return getenv("DAPL_FAULTS_ONCE") ? 2 : ARRAY_SIZE(plans);
}

void sweep(void (*scenario)(struct rig *r), int which)
{
	const struct fault_plan *plan = &plans[which];
	int runs;

	/* Each fault would print its line. */
	setenv("DAPL_DBG_TYPE", "0", 0);
	setenv("DAT_DBG_TYPE", "0", 0);
	runs = plan->kinds == FAULT_MAPPING ? sweep_in_children(scenario, plan) :
					      sweep_here(scenario, plan);
	if (unsupported)
		SKIP("the adapter lacks the feature");
	printf("%s: %d %s\n", tcase_name(), runs, plan->name);
	if (plan->threads == ON_CALLER)
		ck_assert_msg(runs, "no call failed: the interposer is not in the libraries' way");
}

/* LeakSanitizer mistakes the loader's blocks for leaks behind an interposer. Our count is exact.
 */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "detect_leaks=0";
}
