// SPDX-License-Identifier: BSD-2-Clause
/* The socket on which the event thread answers datstat, a packet in each round. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/un.h>
#include <unistd.h>

#include "dapl/ia.h"
#include "dapl/stat_wire.h"

/* A client that neither asks nor reads for this long is dropped. */
#define SILENCE_LIMIT (10 * DAPL_SEC)
/* A packet ends early once it has taken this long. */
#define PACKET_TIME (250 * DAPL_USEC)

/* One more drops the oldest, so silent clients can neither shut others out nor use up descriptors.
 */
enum {
	MAX_SESSIONS = 16
};

struct session {
	struct dapl_ia *ia;
	struct dapl_list link;
	struct dapl_watch watch;
	struct dapl_timer timer;
	enum stat_command command; /* 0 until it has asked */
	bool begun;
	struct dapl_stat_cursor cursor;
};

static const struct stat_header our_header = { STAT_MAGIC, STAT_VERSION };

static struct session *session_of(struct dapl_list *node)
{
	return container_of(node, struct session, link);
}

static void session_close(struct session *session)
{
	dapl_watch_stop(&session->watch);
	dapl_timer_stop(&session->timer);
	close(session->watch.fd);
	dapl_list_del(&session->link);
	session->ia->stat.session_count--;
	free(session);
}

static bool session_send(const struct session *session, const void *data, size_t size)
{
	return send(session->watch.fd, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

/* These two return false when the session is over. */

static bool read_request(struct session *session)
{
	struct stat_request request = { .command = 0 };
	const ssize_t size = recv(session->watch.fd, &request, sizeof(request), MSG_TRUNC);

	if (size < (ssize_t)sizeof(request.header) || request.header.magic != STAT_MAGIC)
		return false;
	if (request.header.version != STAT_VERSION) {
		session_send(session, &our_header, sizeof(our_header));
		return false;
	}
	if (size != sizeof(request) ||
	    (request.command != STAT_LIST && request.command != STAT_SET_LOG))
		return false;
	session->command = (enum stat_command)request.command;
	if (session->command == STAT_SET_LOG)
		dapl_log_override(request.log_types);
	return !dapl_watch_start(&session->watch, session->watch.fd, EPOLLOUT);
}

/* A socket that is writable takes a whole packet, so none has to be kept. */
static bool send_packet(struct session *session)
{
	const uint64_t end = dapl_now() + PACKET_TIME;
	struct stat_packet packet;
	struct stat_record *next = packet.records;
	bool more;

	memset(&packet, 0, sizeof(packet));
	packet.header = our_header;
	if (!session->begun)
		dapl_stat_describe_ia(session->ia, next++);
	session->begun = true;
	do {
		if (session->command == STAT_LIST)
			dapl_stat_describe_next(session->ia, &session->cursor, next);
		else
			next->type = STAT_END;
		more = next++->type != STAT_END;
	} while (more && next < packet.records + STAT_PACKET_RECORDS && dapl_now() < end);
	return session_send(session, &packet, (size_t)((char *)next - (char *)&packet)) && more;
}

/* No watch here says that there is more to read: no timer need wait for what datstat has to say. */
static bool on_session(struct dapl_watch *watch, uint32_t events)
{
	struct session *session = container_of(watch, struct session, watch);

	(void)events;
	if (session->command ? send_packet(session) : read_request(session))
		dapl_timer_start(&session->timer, dapl_now() + SILENCE_LIMIT);
	else
		session_close(session);
	return false;
}

static void on_silence(struct dapl_timer *timer)
{
	session_close(container_of(timer, struct session, timer));
}

static bool may_ask(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       (peer.uid == 0 || dapl_is_our_user(&peer));
}

static void session_open(struct dapl_ia *ia, int fd)
{
	struct session *session = may_ask(fd) ? calloc(1, sizeof(*session)) : NULL;

	if (!session) {
		close(fd);
		return;
	}
	if (ia->stat.session_count == MAX_SESSIONS)
		session_close(session_of(ia->stat.sessions.next));
	session->ia = ia;
	session->watch =
		(struct dapl_watch){ .control = ia->control, .ready = on_session, .fd = fd };
	session->timer = (struct dapl_timer){ .control = ia->control, .expired = on_silence };
	dapl_list_add(&ia->stat.sessions, &session->link);
	ia->stat.session_count++;
	dapl_timer_start(&session->timer, dapl_now() + SILENCE_LIMIT);
	if (dapl_watch_start(&session->watch, fd, EPOLLIN))
		session_close(session);
}

/* Edge-triggered, and armed anew after each success: with no descriptor left, it does not spin. */
static int watch_listener(struct dapl_watch *listener, int fd)
{
	return dapl_watch_start(listener, fd, EPOLLIN | EPOLLET);
}

static bool on_listener(struct dapl_watch *watch, uint32_t events)
{
	struct sockaddr_un address;
	socklen_t size = sizeof(address);
	const int fd = dapl_fd_above_stdio(accept4(watch->fd, (struct sockaddr *)&address, &size,
						   SOCK_CLOEXEC | SOCK_NONBLOCK));

	(void)events;
	if (fd >= 0) {
		session_open(container_of(watch, struct dapl_ia, stat.listener), fd);
		watch_listener(watch, watch->fd);
	}
	return false;
}

/* The time in the name tells a process's IAs apart, and keeps others from taking the name first. */
static int bind_name(int fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int length =
		snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, STAT_SOCKET_NAME,
			 geteuid(), getpid(), (unsigned long long)dapl_now());

	return bind(fd, (const struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length));
}

void dapl_stat_start(struct dapl_ia *ia)
{
	struct dapl_stat *stat = &ia->stat;
	int fd;

	dapl_list_init(&stat->sessions);
	stat->listener = (struct dapl_watch){ .control = ia->control, .ready = on_listener };
	if (!ia->hca->settings.stat || getauxval(AT_SECURE))
		return;
	fd = dapl_fd_above_stdio(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	if (fd >= 0 && !bind_name(fd) && !listen(fd, SOMAXCONN) &&
	    !watch_listener(&stat->listener, fd))
		return;
	dapl_log(DAPL_LOG_UTILITY, "datstat will not see %s: %m", ia->provider->info.ia_name);
	if (fd >= 0)
		close(fd);
}

void dapl_stat_stop(struct dapl_ia *ia)
{
	if (!ia->stat.listener.active)
		return;
	dapl_list_for_each(node, &ia->stat.sessions)
		session_close(session_of(node));
	dapl_watch_stop(&ia->stat.listener);
	close(ia->stat.listener.fd);
}

void dapl_stat_abandon(struct dapl_ia *ia)
{
	if (!ia->stat.listener.active)
		return;
	dapl_list_for_each(node, &ia->stat.sessions)
		close(session_of(node)->watch.fd);
	close(ia->stat.listener.fd);
}

void dapl_stat_forget(const struct dapl_object *obj)
{
	dapl_list_for_each(node, &obj->ia->stat.sessions)
		if (session_of(node)->cursor.next == &obj->link)
			session_of(node)->cursor.next = obj->link.next;
}
