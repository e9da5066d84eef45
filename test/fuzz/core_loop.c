// SPDX-License-Identifier: BSD-2-Clause
/* The model's event loop, whose clock moves only when it is told to, and what else a manager links.
 */
#include <infiniband/verbs.h>

#include "core.h"

enum {
	MAX_WATCHES = 256
};

static uint64_t now;
static struct dapl_timer *timers; /* linked through their siblings */
static struct dapl_watch *watches[MAX_WATCHES];
static struct pollfd polled[MAX_WATCHES]; /* both by descriptor */
static unsigned int watch_count;

uint64_t dapl_now(void)
{
	return now;
}

void dapl_timer_stop(struct dapl_timer *timer)
{
	if (!timer->parent_link)
		return;
	*timer->parent_link = timer->sibling;
	if (timer->sibling)
		timer->sibling->parent_link = timer->parent_link;
	timer->parent_link = NULL;
}

void dapl_timer_start(struct dapl_timer *timer, uint64_t deadline)
{
	struct dapl_timer **link = &timers;

	dapl_timer_stop(timer);
	while (*link && (*link)->deadline <= deadline)
		link = &(*link)->sibling;
	timer->deadline = deadline;
	timer->sibling = *link;
	if (*link)
		(*link)->parent_link = &timer->sibling;
	timer->parent_link = link;
	*link = timer;
}

bool core_tick(uint64_t limit)
{
	struct dapl_timer *timer = timers;

	if (!timer || timer->deadline > now + limit)
		return false;
	if (timer->deadline > now)
		now = timer->deadline;
	dapl_timer_stop(timer);
	timer->expired(timer);
	return true;
}

int dapl_watch_start(struct dapl_watch *watch, int fd, uint32_t events)
{
	REQUIRE(fd >= 0 && fd < MAX_WATCHES && watches[fd] == (watch->active ? watch : NULL));
	watch_count += !watch->active;
	watches[fd] = watch;
	polled[fd] = (struct pollfd){ .fd = fd, .events = (short)events };
	watch->fd = fd;
	watch->active = true;
	return 0;
}

void dapl_watch_stop(struct dapl_watch *watch)
{
	if (!watch->active)
		return;
	watches[watch->fd] = NULL;
	watch->active = false;
	watch_count--;
}

bool core_poll(void)
{
	bool served = false;

	for (int fd = 0; fd < MAX_WATCHES; fd++) {
		if (!watches[fd] || poll(&polled[fd], 1, 0) != 1)
			continue;
		REQUIRE(!(polled[fd].revents & POLLNVAL));
		watches[fd]->ready(watches[fd], (uint32_t)polled[fd].revents);
		served = true;
	}
	return served;
}

bool core_is_idle(void)
{
	now = 0;
	return !timers && !watch_count;
}

int dapl_fd_above_stdio(int fd)
{
	return fd;
}

void dapl_log(enum dapl_log_type type, const char *format, ...)
{
	(void)type;
	(void)format;
}

DAT_RETURN dapl_exhausted(DAT_RETURN_SUBTYPE resource, const char *what)
{
	(void)what;
	return DAPL_ERROR(DAT_INSUFFICIENT_RESOURCES, resource);
}

uint8_t dapl_type_of_service(const struct dapl_settings *settings, DAT_QOS qos)
{
	(void)qos;
	return (uint8_t)settings->tos;
}

/* The model's port has no tables. */

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	(void)context, (void)port_num, (void)index, (void)gid;
	return -1;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	(void)context, (void)port_num, (void)index;
	*pkey = 0;
	return -1;
}
