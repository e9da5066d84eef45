// SPDX-License-Identifier: BSD-2-Clause
/* A sample as tables and sentences, for a terminal. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include <dat2/udat.h>

#include "tools/datstat/datstat.h"

/* One line. Names come from other processes, so what a terminal would act on becomes a '?'. */
__attribute__((format(printf, 2, 3))) static void line_to(FILE *out, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	for (const char *next = text; *next;) {
		wchar_t character;
		const int length = mbtowc(&character, next, MB_CUR_MAX);

		if (length > 0 && iswprint((wint_t)character))
			fwrite(next, 1, (size_t)length, out);
		else
			fputc('?', out);
		next += length > 0 ? length : 1;
	}
	fputc('\n', out);
}

#define line(...) line_to(stdout, __VA_ARGS__)

__attribute__((format(printf, 1, 2))) static struct words say(const char *format, ...)
{
	struct words words;
	va_list args;

	va_start(args, format);
	vsnprintf(words.text, sizeof(words.text), format, args);
	va_end(args);
	return words;
}

static struct words scaled(double value, double step, const char *const units[5])
{
	int unit = 0;

	for (; value >= step && unit < 4; unit++)
		value /= step;
	return say("%.*f%s", unit != 0, value, units[unit]);
}

static struct words bytes(double value)
{
	return scaled(value, 1024, (const char *const[]){ " B", " KiB", " MiB", " GiB", " TiB" });
}

static struct words amount(double value)
{
	return scaled(value, 1000, (const char *const[]){ "", "k", "M", "G", "T" });
}

static struct words number_or_dash(int64_t number, bool known)
{
	return known ? say("%" PRId64, number) : say("-");
}

const char *link_name(uint32_t link)
{
	static const char *const names[STAT_LINKS] = { "shm", "InfiniBand", "RoCE", "iWARP" };

	return link < STAT_LINKS ? names[link] : "unknown";
}

struct words evd_kinds(uint32_t flags)
{
	static const struct {
		uint32_t flag;
		const char *name;
	} kinds[] = { { DAT_EVD_DTO_FLAG, "dto" },     { DAT_EVD_RMR_BIND_FLAG, "bind" },
		      { DAT_EVD_CR_FLAG, "cr" },       { DAT_EVD_CONNECTION_FLAG, "connection" },
		      { DAT_EVD_ASYNC_FLAG, "async" }, { DAT_EVD_SOFTWARE_FLAG, "software" } };
	struct words words = { "" };

	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (flags & kinds[i].flag)
			words = say("%s%s%s", words.text, *words.text ? "," : "", kinds[i].name);
	return words;
}

/* That a process cannot be looked into is an error, and no finding about it. */
void print_finding(const struct process *process, const struct finding *finding)
{
	if (process->condition >= ABSENT) {
		line_to(stderr, "datstat: %s: %s", finding->text, finding->remedy);
		return;
	}
	line("%-8s %d: %s", finding->stuck ? "stuck" : "warning", process->pid, finding->text);
	line("  remedy %s", finding->remedy);
}

const char *state_name(const struct process *process)
{
	if (process->condition == STOPPED)
		return "stopped";
	if (process->condition == SILENT)
		return "silent";
	if (process->condition != ANSWERED)
		return "unknown";
	if (is_stuck(process))
		return "stuck";
	return process->active ? "busy" : "idle";
}

#define LIST_ROW "%8s %5s %-15s %-20s %5s %10s %10s %7s %8s %s"

static void print_row(const struct process *process)
{
	const struct rates rates = process_rates(process);
	const size_t adapters = process->adapters.count;
	const struct words dash = say("-");
	struct words adapter = adapters ? say("%s", process->adapters.items->is.name) : dash;

	if (adapters > 1)
		adapter = say("%s+%zu", adapter.text, adapters - 1);
	line(LIST_ROW, say("%d", process->pid).text,
	     number_or_dash(process->rank, process->rank >= 0).text, process->command, adapter.text,
	     number_or_dash((int64_t)count_connections(process), adapters).text,
	     (adapters ? bytes(rates.bytes_out) : dash).text,
	     (adapters ? bytes(rates.bytes_in) : dash).text,
	     (adapters ? amount(rates.transfers) : dash).text,
	     say("%zu", process->findings.count).text, state_name(process));
}

static const struct finding *first_finding(const struct process *process)
{
	FOR_EACH(finding, process->findings)
		if (finding->stuck)
			return finding;
	return process->findings.items;
}

void print_list(const struct sample *sample)
{
	bool begun = false;

	line(LIST_ROW, "PID", "RANK", "COMMAND", "ADAPTER", "CONNS", "OUT/s", "IN/s", "OPS/s",
	     "WARNINGS", "STATE");
	FOR_EACH(process, sample->processes)
		if (!process->hidden)
			print_row(process);
	/* Those that do not answer come first: the others are likely to be waiting for them. */
	for (int answered = 0; answered <= 1; answered++)
		FOR_EACH(process, sample->processes) {
			if (!process->findings.count ||
			    (process->condition == ANSWERED) != answered)
				continue;
			if (!begun)
				putchar('\n');
			begun = true;
			print_finding(process, first_finding(process));
		}
}

static struct words peer_text(const struct stat_peer *peer)
{
	if (peer->status.peer_pid > 0)
		return say("process %d", peer->status.peer_pid);
	if (!*peer->address)
		return say("-");
	return say(strchr(peer->address, ':') ? "[%s]:%" PRIu64 : "%s:%" PRIu64, peer->address,
		   peer->qualifier);
}

static struct words queue_text(const struct stat_queue *queue)
{
	return say("%s%u/%u", queue->shared ? "srq " : "", queue->outstanding, queue->depth);
}

static struct words age_text(const struct stat_endpoint *ep)
{
	if (ep->unsignalled)
		return say("unsignalled");
	return ep->request_age ? say("%.1f s", (double)ep->request_age / SECOND) : say("-");
}

#define ENDPOINT_ROW "  %5s %-13s %-22s %8s %11s %11s %7s %10s %10s %s"

static void print_endpoints(const struct adapter *adapter)
{
	if (adapter->endpoints.count)
		line(ENDPOINT_ROW, "EP", "STATE", "PEER", "QP", "REQUESTS", "RECEIVES", "EVDS",
		     "OUT", "IN", "OLDEST");
	FOR_EACH(ep, adapter->endpoints)
		line(ENDPOINT_ROW, say("%u", ep->number).text, ep->state, peer_text(&ep->peer).text,
		     number_or_dash(ep->qp, ep->qp).text, queue_text(&ep->requests).text,
		     queue_text(&ep->receives).text,
		     say("%s,%s", number_or_dash(ep->requests.evd, ep->requests.evd).text,
			 number_or_dash(ep->receives.evd, ep->receives.evd).text)
			     .text,
		     bytes((double)ep->bytes_out).text, bytes((double)ep->bytes_in).text,
		     age_text(ep).text);
}

#define EVD_ROW "  %5s %-24s %15s %12s %12s %s"

static void print_evds(const struct adapter *adapter)
{
	if (adapter->evds.count)
		line(EVD_ROW, "EVD", "TAKES", "EVENTS", "DEQUEUED", "WAITS", "WAITER");
	FOR_EACH(evd, adapter->evds)
		line(EVD_ROW, say("%u", evd->number).text, evd_kinds(evd->flags).text,
		     say("%u/%u", evd->queued, evd->length).text,
		     say("%" PRIu64, evd->dequeued).text, say("%" PRIu64, evd->waits).text,
		     evd->threshold ? say("for %u", evd->threshold).text : "-");
}

static void print_counters(const struct adapter *adapter)
{
	size_t zeros = 0;

	FOR_EACH(counter, adapter->counters) {
		if (counter->value)
			line("  counter   %s %" PRIu64 " (+%" PRIu64 ")", counter->name,
			     counter->value, counter->change);
		else
			zeros++;
	}
	if (zeros)
		line("  counter   %zu of the port's retry and error counters are 0", zeros);
}

static void print_adapter(const struct adapter *adapter)
{
	const struct stat_adapter *is = &adapter->is;

	putchar('\n');
	if (is->link == STAT_SHM)
		line("adapter %s: shm", is->name);
	else
		line("adapter %s: %s, port %u of %s, %s, address %s", is->name, link_name(is->link),
		     is->port, is->device, is->port_active ? "up" : "down",
		     *is->address ? is->address : "none");
	line("  traffic   %s/s out, %s/s in, %s operations/s", bytes(adapter->rates.bytes_out).text,
	     bytes(adapter->rates.bytes_in).text, amount(adapter->rates.transfers).text);
	line("  memory    %s registered, in %" PRIu64 " LMR%s",
	     bytes((double)adapter->memory.bytes).text, adapter->memory.regions,
	     adapter->memory.regions == 1 ? "" : "s");
	print_counters(adapter);
	FOR_EACH(listener, adapter->listeners)
		line("  listener  %s on qualifier %" PRIu64 ", EVD %u", listener->kind,
		     listener->qualifier, listener->evd);
	FOR_EACH(request, adapter->requests)
		line("  request   from %s to qualifier %" PRIu64 ", unanswered for %.1f s",
		     peer_text(&request->peer).text, request->qualifier,
		     (double)request->age / SECOND);
	print_evds(adapter);
	print_endpoints(adapter);
}

static void print_heading(const struct process *process)
{
	const struct stat_adapter *is = &process->adapters.items->is;
	uint64_t registered = 0;

	FOR_EACH(adapter, process->adapters)
		registered += adapter->memory.bytes;
	line("process %d (%s)%s: %s, log mask %#x", process->pid, process->command,
	     process->rank >= 0 ? say(", rank %d", process->rank).text : "", state_name(process),
	     is->log_types);
	line("memory: %s registered, %s pinned, `ulimit -l` is %s", bytes((double)registered).text,
	     bytes((double)process->pinned).text,
	     is->memlock_limit == UINT64_MAX ? "unlimited" : bytes((double)is->memlock_limit).text);
}

/* The findings come last, where they stay on the screen after any number of endpoints. */
void print_process(const struct process *process)
{
	if (process->adapters.count) {
		print_heading(process);
		FOR_EACH(adapter, process->adapters)
			print_adapter(adapter);
		putchar('\n');
	}
	FOR_EACH(finding, process->findings)
		print_finding(process, finding);
	if (!process->findings.count)
		line("Nothing is stuck.");
}
