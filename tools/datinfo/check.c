// SPDX-License-Identifier: BSD-2-Clause
/* Checks that this host is fit to run DAT programs. */
#include <errno.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dat/variables.h"
#include "tools/common/report.h"
#include "tools/datinfo/commands.h"
#include "tools/datinfo/rig.h"

enum {
	/* Linux's default since 5.16. Under the 64 KiB before that, hardly any program runs. */
	LEAST_LOCKED_KIB = 8 * 1024,
	MAX_CONF_ERRORS = 20,
	LOOPBACK_SIZE = 1024,
};

enum verdict {
	OK,
	WARNING,
	FAILED,
	VERDICTS
};

struct checker {
	struct output *out;
	const struct survey *survey;
	const char *subject; /* of the check in progress */
	unsigned int count[VERDICTS];
};

__attribute__((format(printf, 4, 5))) static void judge(struct checker *c, enum verdict verdict,
							const char *remedy, const char *format, ...)
{
	static const char *const words[] = { "ok", "warning", "failed" };
	char detail[2 * SENTENCE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	c->count[verdict]++;
	if (c->out->is_json) {
		begin_object(c->out, NULL);
		put_text(c->out, "check", c->subject);
		put_text(c->out, "result", words[verdict]);
		put_text(c->out, "detail", detail);
		put_text(c->out, "remedy", remedy);
		end_object(c->out);
		return;
	}
	print_line(c->out, "%-8s%-15s%s", words[verdict], c->subject, detail);
	if (*remedy)
		print_line(c->out, "%-23s%s", "", remedy);
	fflush(c->out->file);
}

static void check_conf(struct checker *c)
{
	const struct survey *s = c->survey;

	c->subject = "dat.conf";
	for (size_t i = 0; i < s->errors && i < MAX_CONF_ERRORS; i++)
		judge(c, FAILED, "correct it: see dat.conf(5)", "%s", s->error[i]);
	if (s->errors > MAX_CONF_ERRORS)
		judge(c, FAILED, "", "%s: %zu more malformed lines", s->path,
		      s->errors - MAX_CONF_ERRORS);
	if (!s->path)
		judge(c, OK, "", "there is none, and none is needed");
	else if (!s->errors)
		judge(c, OK, "", "%s: %zu %s", s->path, s->lines,
		      s->lines == 1 ? "entry" : "entries");
}

static void check_variables(struct checker *c)
{
	c->subject = "settings";
	for (enum dat_variable_id id = 0; id < DAT_VARIABLES; id++) {
		const struct dat_value value = dat_variable_read(id);

		if (value.source == DAT_VALUE_MALFORMED)
			judge(c, WARNING, "see datinfo --env", "%s=%s is not a number",
			      dat_variables[id].name, value.text);
	}
}

/* A capability held in a user namespace does not lift the limit. */
static bool may_lock_freely(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };
	FILE *map = fopen("/proc/self/uid_map", "re");
	char first[128] = "";
	const bool nested =
		map && (!fgets(first, sizeof(first), map) || !strstr(first, " 4294967295"));

	if (map)
		fclose(map);
	return !nested && !syscall(SYS_capget, &header, data) &&
	       data[CAP_TO_INDEX(CAP_IPC_LOCK)].effective & CAP_TO_MASK(CAP_IPC_LOCK);
}

static void check_locked_memory(struct checker *c)
{
	struct rlimit limit;
	unsigned long long kib;

	c->subject = "locked-memory";
	if (getrlimit(RLIMIT_MEMLOCK, &limit))
		fatal("cannot read the locked-memory limit: %s", strerror(errno));
	kib = limit.rlim_cur / 1024;
	if (limit.rlim_cur == RLIM_INFINITY)
		judge(c, OK, "", "no limit");
	else if (!c->survey->ports.count)
		judge(c, OK, "", "the limit is %llu KiB, but only RDMA devices lock memory", kib);
	else if (may_lock_freely())
		judge(c, OK, "", "the limit is %llu KiB, but this user has CAP_IPC_LOCK", kib);
	else
		judge(c, kib < LEAST_LOCKED_KIB ? FAILED : WARNING,
		      "raise `ulimit -l`: memlock in /etc/security/limits.conf, or a service's LimitMEMLOCK",
		      "a program can register at most %llu KiB", kib);
}

static void check_node(struct checker *c, const char *node, int error, enum verdict if_not)
{
	if (error)
		judge(c, if_not, remedy_for_node(error, node), "%s: %s", node, strerror(error));
	else
		judge(c, OK, "", "%s can be read and written", node);
}

/* A container sees all of the host's devices in sysfs, so only those with an address must work. */
static bool is_set_up(const struct dat_ports *ports, const char *device)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->port[i].address && (!device || !strcmp(ports->port[i].device, device)))
			return true;
	return false;
}

static void check_devices(struct checker *c)
{
	const struct dat_ports *ports = &c->survey->ports;

	c->subject = "devices";
	if (!ports->count) {
		judge(c, OK, "", "this host has no RDMA device");
		return;
	}
	check_node(c, DAT_CM_NODE, ports->cm_error, is_set_up(ports, NULL) ? FAILED : WARNING);
	for (size_t i = 0; i < ports->count; i++) {
		const struct dat_port *port = &ports->port[i];

		if (!i || strcmp(port->device, port[-1].device))
			check_node(c, *port->node ? port->node : port->device, port->node_error,
				   is_set_up(ports, port->device) ? FAILED : WARNING);
	}
}

/* Yama judges a child that reaches into its parent as it does two unrelated processes. */
static int try_cross_memory(void)
{
	static char word;
	const struct iovec iov = { &word, sizeof(word) };
	const pid_t parent = getpid();
	int status;
	pid_t child;

	/* Without Yama this fails, and is not needed. */
	if (dat_variable_read(VAR_DAPL_SHM_PTRACER).number)
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	signal(SIGCHLD, SIG_DFL);
	fflush(NULL);
	child = fork();
	if (!child) {
		const bool allowed = process_vm_readv(parent, &iov, 1, &iov, 1, 0) >= 0 &&
				     process_vm_writev(parent, &iov, 1, &iov, 1, 0) >= 0;

		_exit(allowed ? 0 : errno);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fatal("cannot run a second process: %s", strerror(errno));
	return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static void check_cross_memory(struct checker *c)
{
	int error;

	c->subject = "cross-memory";
	if (!dat_variable_read(VAR_DAPL_SHM_DIRECT).number) {
		judge(c, OK, "", "turned off by DAPL_SHM_DIRECT=0");
		return;
	}
	error = try_cross_memory();
	if (error)
		judge(c, WARNING,
		      "under Yama, set DAPL_SHM_PTRACER=1; under seccomp, allow process_vm_readv and process_vm_writev",
		      "refused (%s): " DAT_SHM_NAME " works, but its RDMA is slower",
		      strerror(error));
	else
		judge(c, OK, "", "allowed");
}

/* The library that the entry names, which says what manager it wants. */
static const char *library_of(const struct survey *survey, const struct probe *probe)
{
	struct dat_port_name found;

	for (size_t i = 0; i < survey->lines; i++)
		if (!strcmp(survey->line[i].origin, probe->origin))
			return survey->line[i].library;
	return dat_port_of_name(&survey->ports, probe->name, &found) ? found.library :
								       DAT_PROVIDER_LIBRARY;
}

static void check_manager(struct checker *c, const struct probe *probe)
{
	static const char *const names[] = {
		[DAT_MANAGER_CMA] = "CMA",
		[DAT_MANAGER_SCM] = "SCM",
		[DAT_MANAGER_UCM] = "UCM",
	};
	const char *library = library_of(c->survey, probe);
	const char *wanted = names[dat_library_manager(library)];
	const char *manager = probe_attribute(probe, "DAT_IB_PROVIDER_NAME");

	c->subject = "manager";
	if (dat_library_kind(library) == DAT_LIBRARY_FOREIGN || !strcmp(manager, "SHM"))
		return;
	if (strcmp(manager, wanted))
		judge(c, WARNING, "its peers must use the same one: see dat.conf(5)",
		      "%s: it asks for %s, but on this port connects through %s", probe->name,
		      wanted, manager);
	else if (!strncmp(probe->address, "127.", strlen("127.")))
		judge(c, WARNING, "give this host an address that the others can reach",
		      "%s: %s listens on %s, which serves only this host", probe->name, manager,
		      probe->address);
	else
		judge(c, OK, "", "%s: connects through %s", probe->name, manager);
}

static void loopback(struct rig *rig)
{
	rig_register(rig, LOOPBACK_SIZE, DAT_MEM_PRIV_ALL_FLAG);
	rig_connect(rig);
	rig_transfer(rig, LOOPBACK_SIZE);
}

/* Returns whether data moved. */
static bool check_transfer(struct checker *c, const struct probe *probe)
{
	char why[SENTENCE_SIZE], message[SENTENCE_SIZE];
	bool passed;

	c->subject = "loopback";
	if (!strcmp(probe_attribute(probe, "DAT_IB_PORT_STATUS"), "DOWN")) {
		judge(c, WARNING, "check its link", "%s: the port is down", probe->name);
		return false;
	}
	capture_begin();
	passed = rig_run(probe, loopback, why) == OUTCOME_PASSED;
	capture_end(message);
	if (passed)
		judge(c, OK, "", "%s: a send, an RDMA write and an RDMA read arrived", probe->name);
	else
		judge(c, FAILED,
		      *message ? message : "run again with DAPL_DBG_TYPE=0xffff for a log",
		      "%s: %s", probe->name, why);
	return passed;
}

/* Returns whether a transfer was made. */
static bool check_adapter(struct checker *c, const char *name, enum dat_api api, bool must_open)
{
	bool passed = false;
	struct probe probe;

	probe_open(&probe, c->survey, name, api);
	c->subject = "adapter";
	if (probe.state == ADAPTER_OPENS) {
		check_manager(c, &probe);
		passed = check_transfer(c, &probe);
	} else if (must_open || probe.state != ADAPTER_ABSENT) {
		judge(c, must_open || probe.state == ADAPTER_BROKEN ? FAILED : WARNING,
		      probe.remedy, "%s: %s", name, probe.why);
	}
	probe_close(&probe);
	return passed;
}

bool run_checks(struct output *out, const struct survey *survey, const char *name)
{
	struct checker c = { .out = out, .survey = survey };
	bool works = false;

	begin_array(out, "checks");
	check_conf(&c);
	check_variables(&c);
	check_locked_memory(&c);
	check_devices(&c);
	check_cross_memory(&c);
	if (name)
		works = check_adapter(&c, name, survey_api_of(survey, name), true);
	for (size_t i = 0; i < survey->names && !name; i++)
		works |= check_adapter(&c, survey->name[i].text, survey->name[i].api, false);
	c.subject = "adapter";
	if (!works && !c.count[FAILED])
		judge(&c, FAILED, "run datinfo with no option to see why", "%s",
		      name ? "it moved no data" : "no adapter works");
	end_array(out);

	if (out->is_json)
		put_flag(out, "ok", !c.count[FAILED]);
	return !c.count[FAILED];
}
