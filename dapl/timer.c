// SPDX-License-Identifier: BSD-2-Clause
/* An adapter's timers, in a pairing heap: starting one never allocates, and takes constant time. */
#include "dapl/loop.h"

static void link_at(struct dapl_timer **link, struct dapl_timer *timer)
{
	*link = timer;
	if (timer)
		timer->parent_link = link;
}

/* Join two heaps, either of which may be empty. Their roots' siblings are ignored. */
static struct dapl_timer *meld(struct dapl_timer *a, struct dapl_timer *b)
{
	struct dapl_timer *root;
	struct dapl_timer *child;

	if (!a || !b)
		return a ? a : b;
	root = b->deadline < a->deadline ? b : a;
	child = root == a ? b : a;
	link_at(&child->sibling, root->child);
	link_at(&root->child, child);
	return root;
}

/* Join a list of siblings in pairs, and then the pairs from the last to the first. */
static struct dapl_timer *meld_siblings(struct dapl_timer *list)
{
	struct dapl_timer *pairs = NULL;
	struct dapl_timer *heap = NULL;

	while (list) {
		struct dapl_timer *second = list->sibling;
		struct dapl_timer *rest = second ? second->sibling : NULL;
		struct dapl_timer *pair = meld(list, second);

		pair->sibling = pairs;
		pairs = pair;
		list = rest;
	}
	while (pairs) {
		struct dapl_timer *rest = pairs->sibling;

		heap = meld(heap, pairs);
		pairs = rest;
	}
	return heap;
}

static void add_heap(struct dapl_control *control, struct dapl_timer *heap)
{
	link_at(&control->timers, meld(control->timers, heap));
	if (control->timers)
		control->timers->sibling = NULL;
}

void dapl_timer_stop(struct dapl_timer *timer)
{
	if (!dapl_timer_running(timer))
		return;
	dapl_assert_held(&timer->control->lock);
	link_at(timer->parent_link, timer->sibling);
	timer->parent_link = NULL;
	add_heap(timer->control, meld_siblings(timer->child));
}

void dapl_timer_start(struct dapl_timer *timer, uint64_t deadline)
{
	struct dapl_control *control = timer->control;

	dapl_assert_held(&control->lock);
	dapl_timer_stop(timer);
	if (deadline == DAPL_NEVER)
		return;
	timer->deadline = deadline;
	timer->child = NULL;
	add_heap(control, timer);
	if (deadline < dapl_load(&control->due)) {
		atomic_store(&control->due, deadline);
		dapl_loop_wake_by(dapl_load(&control->loop), deadline);
	}
}
