// SPDX-License-Identifier: BSD-2-Clause
/* Says in words what a sample shows to be wrong, and what to do. datstat(1) lists the findings. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/report.h"
#include "tools/datstat/datstat.h"

#define CONTINUE_IT "continue it with `kill -CONT`, or let its debugger go on"

struct scene {
	const struct sample *sample;
	uint64_t patience; /* a wait that is shorter than this is healthy */
	struct process *process;
	const struct adapter *adapter;
};

static const struct {
	const char *name;
	const char *remedy;
} steps[DAPL_STEPS] = {
	[DAPL_STEP_NONE] = { "", "" },
	[DAPL_STEP_ADDRESS] = { "address resolution",
				"ping the address: nothing answers ARP or neighbour discovery" },
	[DAPL_STEP_ROUTE] = { "route resolution",
			      "check the subnet manager, and ibacm if it runs" },
	[DAPL_STEP_TCP] = { "the TCP connection", "check that the host is up, and its firewall" },
	[DAPL_STEP_LISTENER] = { "the listener to take the connection",
				 "run datstat on the server: it is stopped, or far behind" },
	[DAPL_STEP_DESCRIPTORS] = { "room to pass descriptors",
				    "continue this user's stopped processes, or raise `ulimit -n`" },
	[DAPL_STEP_ANSWER] = { "the peer to accept or reject",
			       "run datstat on the server. If it has no such request, check the path" },
	[DAPL_STEP_CONFIRMATION] = { "the client to confirm",
				     "run datstat on the client: it may be stopped" },
};

static const struct {
	const char *cause;
	const char *remedy;
} fallbacks[DAPL_FALLBACKS] = {
	[DAPL_FALLBACK_SETTING] = { "DAPL_SHM_DIRECT is 0", "unset it for faster large transfers" },
	[DAPL_FALLBACK_PEER_SETTING] = { "DAPL_SHM_DIRECT is 0 in the peer",
					 "unset it there for faster large transfers" },
	[DAPL_FALLBACK_NAMESPACE] = { "the peer is in another pid namespace",
				      "let the containers share one pid namespace" },
	[DAPL_FALLBACK_KERNEL] = { "the kernel refuses cross-memory access",
				   "under Yama set DAPL_SHM_PTRACER=1; under seccomp allow "
				   "process_vm_readv and process_vm_writev" },
};

const char *step_name(uint32_t step)
{
	return steps[step].name;
}

__attribute__((format(printf, 3, 4))) static void
note(struct process *process, struct finding finding, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vasprintf(&finding.text, format, args);
	va_end(args);
	if (length < 0) {
		report("out of memory");
		exit(EXIT_UNSEEN);
	}
	*ARRAY_ADD(process->findings) = finding;
}

static struct finding stuck(const char *id, pid_t peer, const char *remedy)
{
	return (struct finding){ .id = id, .stuck = true, .peer = peer, .remedy = remedy };
}

static struct finding warning(const char *id, pid_t peer, const char *remedy)
{
	return (struct finding){ .id = id, .peer = peer, .remedy = remedy };
}

static double seconds(uint64_t time)
{
	return (double)time / SECOND;
}

static struct words name_process(pid_t pid, const struct process *process)
{
	struct words name;

	if (process && process->rank >= 0)
		snprintf(name.text, sizeof(name.text), "process %d (rank %d)", pid, process->rank);
	else
		snprintf(name.text, sizeof(name.text), "process %d", pid);
	return name;
}

static struct words name_peer(const struct scene *scene, const struct stat_peer *peer)
{
	const pid_t pid = peer->status.peer_pid;
	struct words name;

	if (pid > 0)
		return name_process(pid, find_process(scene->sample, pid));
	snprintf(name.text, sizeof(name.text), "%s qualifier %" PRIu64, peer->address,
		 peer->qualifier);
	return name;
}

static void check_condition(struct process *process)
{
	const struct words name = name_process(process->pid, process);

	switch (process->condition) {
	case ANSWERED:
		break;
	case STOPPED:
		note(process, stuck("stopped", 0, CONTINUE_IT), "%s is stopped by %s", name.text,
		     process->state == 't' ? "a debugger" : "a signal");
		break;
	case SILENT:
		note(process,
		     stuck("no-answer", 0,
			   "it is frozen, starved, out of descriptors or blocked in a CNO agent: "
			   "try a longer --timeout, then a debugger"),
		     "%s does not answer", name.text);
		break;
	case ABSENT:
		note(process, warning("no-process", 0, "run datstat with no argument for the pids"),
		     "there is no %s", name.text);
		break;
	case NO_SOCKET:
		note(process,
		     warning("no-dat", 0,
			     "if it should have, it runs with DAPL_STAT=0, is set-uid, or has loaded "
			     "another DAT library"),
		     "%s has no DAT adapter open that datstat can see", name.text);
		break;
	case OTHER_NETWORK:
		note(process,
		     warning("other-namespace", 0, "run datstat under `nsenter -n -t PID`"),
		     "%s is in another network namespace", name.text);
		break;
	case OTHER_USER:
		note(process, warning("other-user", 0, "run datstat as that user, or as root"),
		     "%s belongs to user %u", name.text, process->uid);
		break;
	case OTHER_VERSION:
		note(process,
		     warning("other-version", 0, "use the datstat that came with its library"),
		     "%s speaks version %u of datstat's protocol, and this datstat version %d",
		     name.text, process->version, STAT_VERSION);
		break;
	case GARBLED:
		note(process, warning("garbled", 0, "check that the process uses dapl-ng"),
		     "%s gave an answer that is not of datstat's protocol", name.text);
		break;
	}
}

static void check_port(const struct scene *scene)
{
	const struct stat_adapter *is = &scene->adapter->is;

	if (is->failed)
		note(scene->process,
		     stuck("device-failed", 0,
			   "read the kernel's log. The program must close the IA and open it again"),
		     "%s: %s has failed or was removed", is->name, is->device);
	else if (!is->port_active)
		note(scene->process,
		     stuck("port-down", 0,
			   "check the cable, the switch, and on InfiniBand the subnet manager"),
		     "%s: port %u of %s is down", is->name, is->port, is->device);
}

static bool has_finding(const struct process *process, const char *id, pid_t peer)
{
	FOR_EACH(finding, process->findings)
		if (finding->peer == peer && !strcmp(finding->id, id))
			return true;
	return false;
}

static const struct process *stopped_peer(const struct scene *scene, const struct stat_endpoint *ep)
{
	const struct process *peer = find_process(scene->sample, ep->peer.status.peer_pid);

	return peer && (peer->condition == STOPPED || peer->condition == SILENT) ? peer : NULL;
}

static void check_peer(const struct scene *scene, const struct stat_endpoint *ep)
{
	const struct process *peer = stopped_peer(scene, ep);

	if (!peer || has_finding(scene->process, "peer-stopped", peer->pid))
		return;
	note(scene->process,
	     stuck("peer-stopped", peer->pid,
		   peer->condition == STOPPED ? CONTINUE_IT : "run datstat on that process"),
	     "%s: the peer of endpoint %u, %s, %s", scene->adapter->is.name, ep->number,
	     name_process(peer->pid, peer).text,
	     peer->condition == STOPPED ? "is stopped" : "does not answer");
}

static bool peer_is_starved(const struct scene *scene, const struct stat_endpoint *ep)
{
	const struct process *peer = find_process(scene->sample, ep->peer.status.peer_pid);

	if (!peer)
		return false;
	FOR_EACH(adapter, peer->adapters)
		FOR_EACH(far, adapter->endpoints)
			if (far->peer.status.starved && far->qp == ep->peer.status.peer_qp &&
			    far->peer.status.peer_qp == ep->qp &&
			    far->peer.status.peer_pid == scene->process->pid)
				return true;
	return false;
}

static bool peers_refuse_sends(const struct adapter *adapter)
{
	FOR_EACH(counter, adapter->counters)
		if (counter->change && strstr(counter->name, "rnr"))
			return true;
	return false;
}

static void check_requests(const struct scene *scene, const struct stat_endpoint *ep)
{
	const struct stat_adapter *is = &scene->adapter->is;
	const pid_t pid = ep->peer.status.peer_pid;
	const double age = seconds(ep->request_age);

	if (ep->request_age < scene->patience || !ep->connected || !is->port_active ||
	    stopped_peer(scene, ep))
		return;
	/* Those that have finished look the same as one that waits, but for the port's counters. */
	if (ep->unsignalled &&
	    (!ep->has_sends || scene->process->active || !peers_refuse_sends(scene->adapter)))
		return;
	if (peer_is_starved(scene, ep))
		note(scene->process,
		     stuck("no-receive", pid,
			   "the peer must post a receive: see what it waits for"),
		     "%s: a send on endpoint %u has waited for %.1f s or more: %s has posted no receive",
		     is->name, ep->number, age, name_peer(scene, &ep->peer).text);
	else if (ep->has_sends && is->link != STAT_IWARP)
		note(scene->process,
		     stuck("no-receive", pid,
			   "run datstat on the peer, which must post a receive: it may be stopped"),
		     "%s: a send on endpoint %u has waited for %.1f s or more: %s has probably posted no receive",
		     is->name, ep->number, age, name_peer(scene, &ep->peer).text);
	else
		note(scene->process,
		     stuck("request-stalled", pid,
			   is->link == STAT_IWARP ?
				   "check the path. On iWARP, the side that connects must send first" :
				   "run datstat on the peer, and check the path to it"),
		     "%s: a request on endpoint %u to %s has not finished in %.1f s or more",
		     is->name, ep->number, name_peer(scene, &ep->peer).text, age);
}

static void check_endpoint(const struct scene *scene, const struct stat_endpoint *ep)
{
	const struct dapl_conn_status *status = &ep->peer.status;
	const char *name = scene->adapter->is.name;

	check_requests(scene, ep);
	if (ep->starved_for >= scene->patience)
		note(scene->process,
		     stuck("receive-needed", status->peer_pid,
			   "this process must post a receive: see what it waits for"),
		     "%s: a message from %s has waited for %.1f s or more: endpoint %u has no receive posted",
		     name, name_peer(scene, &ep->peer).text, seconds(ep->starved_for), ep->number);
	if (status->step && ep->step_age >= scene->patience)
		note(scene->process,
		     stuck("connecting", status->peer_pid, steps[status->step].remedy),
		     "%s: endpoint %u has been %s %s for %.1f s, and waits for %s", name,
		     ep->number, strcmp(ep->state, "accepting") ? "connecting to" : "accepting",
		     name_peer(scene, &ep->peer).text, seconds(ep->step_age),
		     steps[status->step].name);
}

static void check_connection_request(const struct scene *scene,
				     const struct stat_connection_request *request)
{
	struct finding finding = stuck("not-accepted", request->peer.status.peer_pid,
				       "the program must dequeue it, and accept or reject it");

	finding.stuck = !request->withdrawn;
	if (request->age >= scene->patience)
		note(scene->process, finding,
		     "%s: nobody has accepted the request from %s to qualifier %" PRIu64
		     " in %.1f s%s",
		     scene->adapter->is.name, name_peer(scene, &request->peer).text,
		     request->qualifier, seconds(request->age),
		     request->withdrawn ? ", and the client has given up" : "");
}

/* A busy program may well leave an event lying, such as that of its connect. */
static void check_evd(const struct scene *scene, const struct stat_evd *evd)
{
	struct finding finding = stuck("not-dequeued", 0,
				       "the program computes, or waits for something else: see "
				       "where with a debugger");

	if (evd->unread_for < scene->patience || evd->implicit ||
	    (scene->process->active && evd->queued < evd->length))
		return;
	finding.stuck = !scene->process->active;
	note(scene->process, finding,
	     "%s: nobody has dequeued from EVD %u (%s) for %.1f s or more, and it holds %u of %u events",
	     scene->adapter->is.name, evd->number, evd_kinds(evd->flags).text,
	     seconds(evd->unread_for), evd->queued, evd->length);
}

static void check_fallback(const struct scene *scene, enum dapl_fallback fallback)
{
	size_t count = 0;
	int error = 0;

	FOR_EACH(ep, scene->adapter->endpoints) {
		if (ep->peer.status.fallback != fallback)
			continue;
		count++;
		error = ep->peer.status.fallback_error;
	}
	if (count)
		note(scene->process, warning("ring", 0, fallbacks[fallback].remedy),
		     "%s: %zu connection%s fallen back to the ring, because %s%s%s",
		     scene->adapter->is.name, count, count == 1 ? " has" : "s have",
		     fallbacks[fallback].cause, error ? ": " : "", error ? strerror(error) : "");
}

/* Causes come before what follows from them. */
static void check_adapter(const struct scene *scene)
{
	check_port(scene);
	FOR_EACH(ep, scene->adapter->endpoints)
		check_peer(scene, ep);
	FOR_EACH(ep, scene->adapter->endpoints)
		check_endpoint(scene, ep);
	FOR_EACH(request, scene->adapter->requests)
		check_connection_request(scene, request);
	FOR_EACH(evd, scene->adapter->evds)
		check_evd(scene, evd);
	for (int fallback = DAPL_FALLBACK_NONE + 1; fallback < DAPL_FALLBACKS; fallback++)
		check_fallback(scene, (enum dapl_fallback)fallback);
}

void diagnose(const struct sample *sample, const struct options *options)
{
	FOR_EACH(process, sample->processes) {
		if (process->hidden)
			continue;
		check_condition(process);
		if (options->set_log)
			continue;
		FOR_EACH(adapter, process->adapters)
			check_adapter(
				&(struct scene){ sample, options->interval, process, adapter });
	}
}
