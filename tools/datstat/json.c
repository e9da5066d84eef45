// SPDX-License-Identifier: BSD-2-Clause
/* A process as one JSON object on one line, so that those of many hosts can be gathered. */
#include <sys/utsname.h>

#include "tools/common/json.h"
#include "tools/datstat/datstat.h"

static void uint_or_null(struct json *json, const char *key, uint64_t value, bool known)
{
	if (known)
		json_uint(json, key, value);
	else
		json_null(json, key);
}

static void put_seconds(struct json *json, const char *key, uint64_t time)
{
	if (time)
		json_double(json, key, (double)time / SECOND);
	else
		json_null(json, key);
}

static void put_peer(struct json *json, const struct stat_peer *peer)
{
	if (!*peer->address) {
		json_null(json, "peer");
		return;
	}
	json_begin_object(json, "peer");
	json_string(json, "address", peer->address);
	json_uint(json, "qualifier", peer->qualifier);
	uint_or_null(json, "pid", (uint64_t)peer->status.peer_pid, peer->status.peer_pid > 0);
	json_end_object(json);
}

static void put_queue(struct json *json, const char *key, const struct stat_queue *queue)
{
	json_begin_object(json, key);
	json_uint(json, "outstanding", queue->outstanding);
	json_uint(json, "depth", queue->depth);
	uint_or_null(json, "evd", queue->evd, queue->evd);
	json_bool(json, "shared", queue->shared);
	json_end_object(json);
}

static void put_endpoint(struct json *json, const struct stat_endpoint *ep)
{
	json_begin_object(json, NULL);
	json_uint(json, "number", ep->number);
	json_string(json, "state", ep->state);
	if (ep->peer.status.step)
		json_string(json, "waits_for", step_name(ep->peer.status.step));
	put_peer(json, &ep->peer);
	uint_or_null(json, "qp", ep->qp, ep->qp);
	put_queue(json, "requests", &ep->requests);
	put_queue(json, "receives", &ep->receives);
	json_uint(json, "bytes_out", ep->bytes_out);
	json_uint(json, "bytes_in", ep->bytes_in);
	put_seconds(json, "oldest_request_s", ep->request_age);
	json_bool(json, "unsignalled", ep->unsignalled);
	json_end_object(json);
}

static void put_objects(struct json *json, const struct adapter *adapter)
{
	json_begin_array(json, "listeners");
	FOR_EACH(listener, adapter->listeners) {
		json_begin_object(json, NULL);
		json_string(json, "kind", listener->kind);
		json_uint(json, "qualifier", listener->qualifier);
		json_uint(json, "evd", listener->evd);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "connection_requests");
	FOR_EACH(request, adapter->requests) {
		json_begin_object(json, NULL);
		json_uint(json, "qualifier", request->qualifier);
		put_peer(json, &request->peer);
		put_seconds(json, "age_s", request->age);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "evds");
	FOR_EACH(evd, adapter->evds) {
		json_begin_object(json, NULL);
		json_uint(json, "number", evd->number);
		json_string(json, "takes", evd_kinds(evd->flags).text);
		json_uint(json, "events", evd->queued);
		json_uint(json, "length", evd->length);
		json_uint(json, "dequeued", evd->dequeued);
		json_uint(json, "waits", evd->waits);
		json_bool(json, "waiter", evd->threshold);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "endpoints");
	FOR_EACH(ep, adapter->endpoints)
		put_endpoint(json, ep);
	json_end_array(json);
}

static void put_rates(struct json *json, struct rates rates)
{
	json_double(json, "bytes_out_per_s", rates.bytes_out);
	json_double(json, "bytes_in_per_s", rates.bytes_in);
	json_double(json, "operations_per_s", rates.transfers);
}

static void put_adapter(struct json *json, const struct adapter *adapter, bool in_full)
{
	json_begin_object(json, NULL);
	json_string(json, "name", adapter->is.name);
	json_string(json, "transport", link_name(adapter->is.link));
	json_string(json, "device", adapter->is.device);
	json_uint(json, "port", adapter->is.port);
	json_bool(json, "up", adapter->is.port_active);
	json_string(json, "address", adapter->is.address);
	put_rates(json, adapter->rates);
	json_uint(json, "lmrs", adapter->memory.regions);
	json_uint(json, "registered_bytes", adapter->memory.bytes);
	json_begin_object(json, "counters");
	FOR_EACH(counter, adapter->counters) {
		json_begin_object(json, counter->name);
		json_uint(json, "value", counter->value);
		json_uint(json, "change", counter->change);
		json_end_object(json);
	}
	json_end_object(json);
	if (in_full)
		put_objects(json, adapter);
	json_end_object(json);
}

static void put_findings(struct json *json, const struct process *process)
{
	json_begin_array(json, "findings");
	FOR_EACH(finding, process->findings) {
		json_begin_object(json, NULL);
		json_string(json, "id", finding->id);
		json_bool(json, "stuck", finding->stuck);
		uint_or_null(json, "peer_pid", (uint64_t)finding->peer, finding->peer > 0);
		json_string(json, "text", finding->text);
		json_string(json, "remedy", finding->remedy);
		json_end_object(json);
	}
	json_end_array(json);
}

void print_json(const struct process *process, bool in_full)
{
	struct json json = { .out = stdout, .one_line = true };
	struct utsname host;

	uname(&host);
	json_begin_object(&json, NULL);
	json_string(&json, "host", host.nodename);
	json_uint(&json, "pid", (uint64_t)process->pid);
	uint_or_null(&json, "rank", (uint64_t)process->rank, process->rank >= 0);
	json_string(&json, "command", process->command);
	json_string(&json, "state", state_name(process));
	json_bool(&json, "stuck", is_stuck(process));
	put_findings(&json, process);
	if (process->adapters.count) {
		const struct stat_adapter *is = &process->adapters.items->is;

		json_uint(&json, "connections", count_connections(process));
		put_rates(&json, process_rates(process));
		json_uint(&json, "pinned_bytes", process->pinned);
		uint_or_null(&json, "memlock_limit_bytes", is->memlock_limit,
			     is->memlock_limit != UINT64_MAX);
		json_uint(&json, "log_mask", is->log_types);
	}
	json_begin_array(&json, "adapters");
	FOR_EACH(adapter, process->adapters)
		put_adapter(&json, adapter, in_full);
	json_end_array(&json);
	json_end_object(&json);
}
