// SPDX-License-Identifier: BSD-2-Clause
/* Runs each trial in a process of its own, so that a crash or a hang still leaves a report. */
#include <errno.h>
#include <gnu/libc-version.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config.h"
#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/commands.h"
#include "tools/datinfo/selftest/trials.h"

enum {
	TRIAL_SECONDS = 300,
	KEY_WIDTH = 15,
};

struct trial {
	const char *name;
	void (*run)(struct rig *rig);
};

static const struct trial trials[] = {
	{ "sizes", try_sizes },
	{ "segments", try_segments },
	{ "depth", try_depth },
	{ "reads", try_reads },
	{ "evd", try_evd },
	{ "objects", try_objects },
	{ "private-data", try_private_data },
	{ "srq", try_srq },
	{ "write-order", try_write_order },
	{ "protection", try_protection },
	{ "rmr-pz", try_rmr_of_pz },
	{ "rmr-ep", try_rmr_of_ep },
	{ "immediate", try_immediate_data },
	{ "atomics", try_atomics },
	{ "datagrams", try_datagrams },
	{ "cno", try_cno },
	{ "graceful", try_graceful_disconnect },
	{ "abrupt", try_abrupt_disconnect },
	{ "free", try_free },
	{ "close", try_close },
};

/* Shared with the trial's process. */
struct result {
	enum outcome outcome;
	char detail[SENTENCE_SIZE];
};

static void put_host(struct output *out)
{
	struct utsname host;
	struct rlimit limit;
	char locked[32] = "unlimited";

	if (uname(&host) || getrlimit(RLIMIT_MEMLOCK, &limit))
		fatal("cannot describe this host: %s", strerror(errno));
	if (limit.rlim_cur != RLIM_INFINITY)
		snprintf(locked, sizeof(locked), "%llu KiB",
			 (unsigned long long)limit.rlim_cur / 1024);
	out->key_width = KEY_WIDTH;
	print_line(out, "Host");
	begin_object(out, "host");
	put_text(out, "datinfo", PACKAGE_STRING);
	put_text(out, "kernel", host.release);
	put_text(out, "machine", host.machine);
	put_text(out, "glibc", gnu_get_libc_version());
	put_number(out, "processors", sysconf(_SC_NPROCESSORS_ONLN));
	put_flag(out, "root", !geteuid());
	put_text(out, "locked_memory", locked);
	for (enum dat_variable_id id = 0; id < DAT_VARIABLES; id++) {
		const char *text = dat_variable_read(id).text;

		if (text)
			put_text(out, dat_variables[id].name, text);
	}
	end_object(out);
	print_line(out, "%s", "");
}

/* It leaves through _exit(), since the report's buffer is the parent's. */
static void run_in_child(const struct trial *trial, const char *name, struct result *result)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	struct probe probe = { .name = name };
	DAT_RETURN ret;

	signal(SIGALRM, SIG_DFL);
	alarm(TRIAL_SECONDS);
	ret = dat_ia_open((char *)name, 8, &async_evd, &probe.ia);
	if (!ret)
		ret = dat_ia_query(probe.ia, &async_evd, DAT_IA_FIELD_ALL, &probe.attr,
				   DAT_PROVIDER_FIELD_ALL, &probe.provider);
	if (!ret)
		result->outcome = rig_run(&probe, trial->run, result->detail);
	if (!ret && result->outcome == OUTCOME_PASSED && trial->run != try_close)
		ret = dat_ia_close(probe.ia, DAT_CLOSE_ABRUPT_FLAG);
	if (ret) {
		const struct return_text code = describe_return(ret);

		result->outcome = OUTCOME_FAILED;
		snprintf(result->detail, SENTENCE_SIZE, "cannot open and close the adapter: %s",
			 code.text);
	}
	_exit(EXIT_SUCCESS);
}

static void run_trial(const struct trial *trial, const char *name, struct result *result)
{
	int status;
	pid_t child;

	*result = (struct result){ OUTCOME_FAILED, "its process exited" };
	child = fork();
	if (!child)
		run_in_child(trial, name, result);
	if (child < 0 || waitpid(child, &status, 0) < 0) {
		snprintf(result->detail, SENTENCE_SIZE, "cannot run a process: %s",
			 strerror(errno));
		result->outcome = OUTCOME_FAILED;
	} else if (WIFSIGNALED(status)) {
		snprintf(result->detail, SENTENCE_SIZE, "%s",
			 WTERMSIG(status) == SIGALRM ? "it hung" : strsignal(WTERMSIG(status)));
		result->outcome = OUTCOME_FAILED;
	}
}

static void put_result(struct output *out, const char *trial, const struct result *result,
		       const char *message)
{
	static const char *const words[] = {
		[OUTCOME_PASSED] = "ok",
		[OUTCOME_SKIPPED] = "skipped",
		[OUTCOME_FAILED] = "failed",
	};

	if (out->is_json) {
		begin_object(out, NULL);
		put_text(out, "trial", trial);
		put_text(out, "result", words[result->outcome]);
		put_text(out, "detail", result->detail);
		put_text(out, "message", message);
		end_object(out);
	}
	print_line(out, "%-8s%-15s%s", words[result->outcome], trial, result->detail);
	if (*message)
		print_line(out, "%-23s%s", "", message);
}

static bool run_trials(struct output *out, const char *name)
{
	struct result *result = mmap(NULL, sizeof(*result), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	unsigned int count[OUTCOME_FAILED + 1] = { 0 };

	if (result == MAP_FAILED)
		fatal("out of memory");
	signal(SIGCHLD, SIG_DFL);
	print_line(out, "%s", "");
	begin_array(out, "trials");
	for (size_t i = 0; i < sizeof(trials) / sizeof(trials[0]); i++) {
		char message[SENTENCE_SIZE];

		flush_output(out->file);
		capture_begin();
		run_trial(&trials[i], name, result);
		capture_end(message);
		/* Some trials provoke the library's complaints. */
		put_result(out, trials[i].name, result,
			   result->outcome == OUTCOME_FAILED ? message : "");
		count[result->outcome]++;
	}
	end_array(out);
	print_line(out, "%u passed, %u failed, %u skipped", count[OUTCOME_PASSED],
		   count[OUTCOME_FAILED], count[OUTCOME_SKIPPED]);
	munmap(result, sizeof(*result));
	return !count[OUTCOME_FAILED];
}

bool run_selftest(struct output *out, const struct survey *survey, const char *name)
{
	bool good;

	put_host(out);
	begin_object(out, "adapter");
	good = show_adapter(out, survey, name);
	end_object(out);
	good = good && run_trials(out, name);
	if (out->is_json)
		put_flag(out, "ok", good);
	return good;
}
