/* SPDX-License-Identifier: BSD-2-Clause */
/* Intrusive circular lists. A node that is on no list is all zero. */
#ifndef DAPL_BACKEND_LIST_H
#define DAPL_BACKEND_LIST_H

#include "dapl/backend/base.h"

struct dapl_list {
	struct dapl_list *next;
	struct dapl_list *prev;
};

/* The body may remove the current node, and no other. */
#define dapl_list_for_each(node, head)                                              \
	for (struct dapl_list * (node) = (head)->next, *node##_next = (node)->next; \
	     (node) != (head); (node) = node##_next, node##_next = (node)->next)

static inline void dapl_list_init(struct dapl_list *head)
{
	head->next = head;
	head->prev = head;
}

static inline bool dapl_list_empty(const struct dapl_list *head)
{
	return head->next == head;
}

static inline bool dapl_list_linked(const struct dapl_list *node)
{
	return node->next;
}

/* Put @node before @where: at the end, if @where is the head. */
static inline void dapl_list_add(struct dapl_list *where, struct dapl_list *node)
{
	node->next = where;
	node->prev = where->prev;
	where->prev->next = node;
	where->prev = node;
}

/* Does nothing to a node that is on no list. */
static inline void dapl_list_del(struct dapl_list *node)
{
	if (!node->next)
		return;
	node->prev->next = node->next;
	node->next->prev = node->prev;
	node->next = NULL;
	node->prev = NULL;
}

static inline struct dapl_list *dapl_list_pop(struct dapl_list *head)
{
	struct dapl_list *node = head->next;

	if (node == head)
		return NULL;
	dapl_list_del(node);
	return node;
}

#endif
