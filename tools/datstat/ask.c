// SPDX-License-Identifier: BSD-2-Clause
/* Asks all the adapters at once, so that those which do not answer cost one timeout together. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "tools/datstat/datstat.h"

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

struct question {
	struct process *process;
	struct adapter *adapter;
};

int connect_to(const char *name, struct ucred *owner)
{
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
	socklen_t size = sizeof(*owner);
	int error;

	if (fd < 0)
		return -1;
	if (!connect(fd, (const struct sockaddr *)&address,
		     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length)) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, owner, &size))
		return fd;
	error = errno;
	close(fd);
	errno = error;
	return -1;
}

/* False if it is of no known type. Nothing in it is trusted to be a string or to index a table. */
static bool take_record(struct adapter *adapter, struct stat_record *record)
{
	switch (record->type) {
	case STAT_ADAPTER:
		TERMINATE(record->adapter.name);
		TERMINATE(record->adapter.device);
		TERMINATE(record->adapter.address);
		adapter->is = record->adapter;
		return true;
	case STAT_EVD:
		*ARRAY_ADD(adapter->evds) = record->evd;
		return true;
	case STAT_LISTENER:
		TERMINATE(record->listener.kind);
		*ARRAY_ADD(adapter->listeners) = record->listener;
		return true;
	case STAT_REQUEST:
		TERMINATE(record->request.peer.address);
		*ARRAY_ADD(adapter->requests) = record->request;
		return true;
	case STAT_ENDPOINT:
		TERMINATE(record->endpoint.state);
		TERMINATE(record->endpoint.peer.address);
		*ARRAY_ADD(adapter->endpoints) = record->endpoint;
		return record->endpoint.peer.status.step < DAPL_STEPS &&
		       record->endpoint.peer.status.fallback < DAPL_FALLBACKS;
	case STAT_MEMORY:
		adapter->memory.regions += record->memory.regions;
		adapter->memory.bytes += record->memory.bytes;
		return true;
	case STAT_END:
		adapter->answered = true;
		return true;
	default:
		return false;
	}
}

static bool take_packet(struct adapter *adapter, struct stat_packet *packet, size_t size)
{
	const size_t start = offsetof(struct stat_packet, records);

	if (size <= start || size > sizeof(*packet) || (size - start) % sizeof(*packet->records))
		return false;
	for (size_t i = 0; i < (size - start) / sizeof(*packet->records); i++)
		if (!take_record(adapter, &packet->records[i]))
			return false;
	return true;
}

/* True if more is to come. An answer that breaks off is that of an adapter which has closed. */
static bool read_packet(struct question question)
{
	struct stat_packet packet;
	const ssize_t size = recv(question.adapter->fd, &packet, sizeof(packet), MSG_TRUNC);
	const bool ours =
		size >= (ssize_t)sizeof(packet.header) && packet.header.magic == STAT_MAGIC;

	if (size <= 0)
		return false;
	if (ours && packet.header.version != STAT_VERSION) {
		question.process->condition = OTHER_VERSION;
		question.process->version = packet.header.version;
		return false;
	}
	if (ours && take_packet(question.adapter, &packet, (size_t)size))
		return !question.adapter->answered;
	question.process->condition = GARBLED;
	return false;
}

static void hang_up(struct adapter *adapter)
{
	close(adapter->fd);
	adapter->fd = -1;
}

/* Whoever has not finished when all have been silent for the timeout is left with its socket open.
 */
static void read_answers(const struct question *questions, struct pollfd *fds, size_t count,
			 uint64_t timeout)
{
	for (size_t left = count; left && poll(fds, count, (int)(timeout / (SECOND / 1000))) > 0;)
		for (size_t i = 0; i < count; i++) {
			if (!fds[i].revents || read_packet(questions[i]))
				continue;
			hang_up(questions[i].adapter);
			fds[i].fd = -1;
			left--;
		}
}

static void conclude(struct process *process)
{
	size_t kept = 0;

	FOR_EACH(adapter, process->adapters) {
		if (adapter->fd >= 0) {
			hang_up(adapter);
			process->condition = SILENT;
		}
		kept += adapter->answered;
		if (adapter->answered && adapter->is.rank >= 0)
			process->rank = adapter->is.rank;
	}
	/* A tracer such as strace stops it again and again, so that state counts only with silence.
	 */
	if (process->condition == SILENT && process->state == 't')
		process->condition = STOPPED;
	if (process->condition == ANSWERED && !kept)
		process->condition = NO_SOCKET;
}

void ask_all(struct sample *sample, const struct options *options)
{
	const struct stat_request request = { { STAT_MAGIC, STAT_VERSION },
					      options->set_log ? STAT_SET_LOG : STAT_LIST,
					      options->log_types };
	ARRAY(struct question) questions = { NULL, 0 };
	ARRAY(struct pollfd) fds = { NULL, 0 };

	FOR_EACH(process, sample->processes)
		FOR_EACH(adapter, process->adapters) {
			/* If this fails, the other end has closed, and reading shows that. */
			send(adapter->fd, &request, sizeof(request), MSG_NOSIGNAL);
			*ARRAY_ADD(questions) = (struct question){ process, adapter };
			*ARRAY_ADD(fds) = (struct pollfd){ .fd = adapter->fd, .events = POLLIN };
		}
	read_answers(questions.items, fds.items, fds.count, options->timeout);
	FOR_EACH(process, sample->processes)
		conclude(process);
	free(questions.items);
	free(fds.items);
}
