// SPDX-License-Identifier: BSD-2-Clause
/* Takes a sample: chooses the processes, asks them, and compares with the sample before. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/common/report.h"
#include "tools/datstat/datstat.h"

/* The room is the next power of two, so it need not be stored. */
void *array_grow(void *items, size_t count, size_t size)
{
	char *grown =
		count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);

	if (!grown) {
		report("out of memory");
		exit(EXIT_UNSEEN);
	}
	memset(grown + count * size, 0, size);
	return grown;
}

struct process *find_process(const struct sample *sample, pid_t pid)
{
	FOR_EACH(process, sample->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

static struct process *add_process(struct sample *sample, pid_t pid)
{
	struct process *process = ARRAY_ADD(sample->processes);

	process->pid = pid;
	if (!read_process(process))
		process->condition = ABSENT;
	else if (geteuid() && process->uid != geteuid())
		process->condition = OTHER_USER;
	return process;
}

/* Returns -1 if it has closed meanwhile, or if its backlog is full: then errno is EAGAIN. */
static int connect_or_exit(const struct socket_name *name, struct ucred *owner)
{
	const int fd = connect_to(name->text, owner);

	if (fd < 0 && errno != ECONNREFUSED && errno != EAGAIN) {
		report("cannot connect to process %d: %s", name->pid, strerror(errno));
		exit(EXIT_UNSEEN);
	}
	return fd;
}

static void add_adapter(struct process *process, const struct socket_name *name, int fd)
{
	struct adapter *adapter;

	if (process->condition != ANSWERED) {
		close(fd);
		return;
	}
	adapter = ARRAY_ADD(process->adapters);
	memcpy(adapter->socket, name->text, sizeof(adapter->socket));
	adapter->fd = fd;
}

/* A process that was silent is not waited for again, except to watch whether it recovers. */
static void presume(struct process *process, const struct options *options,
		    const struct sample *before)
{
	const struct process *earlier = before ? find_process(before, process->pid) : NULL;

	if (process->condition != ANSWERED)
		return;
	if (process->state == 'T')
		process->condition = STOPPED;
	else if (earlier && !options->watch &&
		 (earlier->condition == SILENT || earlier->condition == STOPPED))
		process->condition = earlier->condition;
}

/* Anyone can take any name, so it is the kernel that says whose a socket is. */
static void connect_process(struct process *process, const struct socket_names *sockets)
{
	FOR_EACH(name, sockets->names) {
		struct ucred owner;
		int fd;

		if (name->pid != process->own_pid || process->condition != ANSWERED)
			continue;
		fd = connect_or_exit(name, &owner);
		if (fd >= 0 && owner.pid == process->pid)
			add_adapter(process, name, fd);
		else if (fd >= 0)
			close(fd);
		else if (errno == EAGAIN)
			process->condition = SILENT;
	}
}

static bool has_socket(const struct process *process, const struct socket_names *sockets)
{
	FOR_EACH(name, sockets->names)
		if (name->pid == process->own_pid)
			return true;
	return false;
}

/* The pid in a name is that of the process's own namespace, and the kernel gives it in ours. */
static pid_t owner_of(const struct socket_name *name, const struct options *options)
{
	struct process named = { .pid = name->pid };
	struct ucred owner;
	int fd;

	/* A stopped process accepts nothing, and each connect would stay in its backlog. */
	if (read_process(&named) && named.state == 'T' && named.uid == name->uid)
		return name->pid;
	fd = connect_or_exit(name, &owner);
	if (fd < 0)
		return errno == EAGAIN ? name->pid : 0;
	close(fd);
	return options->all_users || owner.uid == geteuid() ? owner.pid : 0;
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static void choose_all(struct sample *sample, const struct options *options,
		       const struct socket_names *sockets)
{
	FOR_EACH(name, sockets->names) {
		const bool wanted = options->all_users || name->uid == geteuid();
		const pid_t pid = wanted ? owner_of(name, options) : 0;

		if (pid && !find_process(sample, pid))
			add_process(sample, pid);
	}
	if (sample->processes.count)
		qsort(sample->processes.items, sample->processes.count, sizeof(struct process),
		      by_pid);
}

static void choose_named(struct sample *sample, const struct options *options,
			 const struct socket_names *sockets)
{
	FOR_EACH(pid, options->pids) {
		struct process *process;

		if (find_process(sample, *pid))
			continue;
		process = add_process(sample, *pid);
		if (process->condition == ANSWERED && !has_socket(process, sockets))
			process->condition = shares_our_network(*pid) ? NO_SOCKET : OTHER_NETWORK;
	}
}

/* Only the peer knows for certain that it has no receive, and only /proc that it has stopped. */
static void choose_peers(struct sample *sample, const struct process *process)
{
	FOR_EACH(adapter, process->adapters)
		FOR_EACH(ep, adapter->endpoints) {
			const pid_t pid = ep->peer.status.peer_pid;

			if (pid > 0 && !find_process(sample, pid))
				add_process(sample, pid)->hidden = true;
		}
}

/* A program can reset its counters. */
static uint64_t growth(uint64_t before, uint64_t now)
{
	return now >= before ? now - before : now;
}

/* Endpoints and EVDs both begin with their numbers. */
static int by_number(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

#define SAME_IN(array, item)                                                                       \
	((array).count ? bsearch(item, (array).items, (array).count, sizeof(*(item)), by_number) : \
			 NULL)

/* True if the program has done anything with the adapter. */
static bool compare_adapter(struct adapter *adapter, const struct adapter *before)
{
	static const struct stat_endpoint unused;
	const double seconds = (double)(adapter->is.time - before->is.time) / SECOND;
	bool dequeued = false;

	FOR_EACH(ep, adapter->endpoints) {
		const struct stat_endpoint *old = SAME_IN(before->endpoints, ep);

		if (!old)
			old = &unused;
		adapter->rates.bytes_out += (double)growth(old->bytes_out, ep->bytes_out) / seconds;
		adapter->rates.bytes_in += (double)growth(old->bytes_in, ep->bytes_in) / seconds;
		adapter->rates.transfers += (double)growth(old->transfers, ep->transfers) / seconds;
	}
	FOR_EACH(evd, adapter->evds) {
		const struct stat_evd *old = SAME_IN(before->evds, evd);

		dequeued |= evd->dequeued != (old ? old->dequeued : 0);
	}
	FOR_EACH(counter, adapter->counters)
		FOR_EACH(old, before->counters)
			if (!strcmp(old->name, counter->name))
				counter->change = growth(old->value, counter->value);
	return dequeued || adapter->rates.transfers > 0;
}

static void adapter_free(struct adapter *adapter)
{
	free(adapter->evds.items);
	free(adapter->listeners.items);
	free(adapter->requests.items);
	free(adapter->endpoints.items);
	free(adapter->counters.items);
}

static void drop_unanswered(struct process *process)
{
	size_t kept = 0;

	FOR_EACH(adapter, process->adapters) {
		if (adapter->answered)
			process->adapters.items[kept++] = *adapter;
		else
			adapter_free(adapter);
	}
	process->adapters.count = kept;
}

static void compare_process(struct process *process, const struct process *before)
{
	FOR_EACH(adapter, process->adapters)
		FOR_EACH(old, before->adapters)
			if (!strcmp(old->socket, adapter->socket))
				process->active |= compare_adapter(adapter, old);
}

struct sample take_sample(const struct options *options, const struct sample *before)
{
	const struct socket_names sockets = find_sockets();
	struct sample sample = { { NULL, 0 } };

	if (options->pids.count)
		choose_named(&sample, options, &sockets);
	else
		choose_all(&sample, options, &sockets);
	for (size_t i = 0; before && i < before->processes.count; i++)
		if (!before->processes.items[i].hidden)
			choose_peers(&sample, &before->processes.items[i]);
	FOR_EACH(process, sample.processes) {
		presume(process, options, before);
		connect_process(process, &sockets);
	}
	free(sockets.names.items);

	ask_all(&sample, options);
	FOR_EACH(process, sample.processes) {
		const struct process *earlier = before ? find_process(before, process->pid) : NULL;

		drop_unanswered(process);
		FOR_EACH(adapter, process->adapters)
			read_counters(adapter);
		if (earlier)
			compare_process(process, earlier);
		if (!options->pids.count &&
		    (process->condition == ABSENT || process->condition == NO_SOCKET))
			process->hidden = true;
	}
	return sample;
}

void sample_free(struct sample *sample)
{
	FOR_EACH(process, sample->processes) {
		FOR_EACH(adapter, process->adapters)
			adapter_free(adapter);
		FOR_EACH(finding, process->findings)
			free(finding->text);
		free(process->adapters.items);
		free(process->findings.items);
	}
	free(sample->processes.items);
}

struct rates process_rates(const struct process *process)
{
	struct rates sum = { 0, 0, 0 };

	FOR_EACH(adapter, process->adapters) {
		sum.bytes_out += adapter->rates.bytes_out;
		sum.bytes_in += adapter->rates.bytes_in;
		sum.transfers += adapter->rates.transfers;
	}
	return sum;
}

size_t count_connections(const struct process *process)
{
	size_t count = 0;

	FOR_EACH(adapter, process->adapters)
		FOR_EACH(ep, adapter->endpoints)
			count += ep->connected != 0;
	return count;
}

bool is_stuck(const struct process *process)
{
	FOR_EACH(finding, process->findings)
		if (finding->stuck)
			return true;
	return false;
}
