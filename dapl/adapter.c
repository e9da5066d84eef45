// SPDX-License-Identifier: BSD-2-Clause
/* Adapters: a device and its connection managers, paired by one table. */
#include <stdlib.h>

#include "dapl/conn.h"

/* How long a close waits for a worker, which is usually about to return. */
#define WORKER_LIMIT (200 * DAPL_MSEC)

/* A port counts as InfiniBand if it has a LID. */
enum fabric {
	FABRIC_SHM = 0x1,
	FABRIC_INFINIBAND = 0x2,
	FABRIC_ROCE = 0x4,
	FABRIC_IWARP = 0x8,
	FABRIC_RDMA = FABRIC_INFINIBAND | FABRIC_ROCE | FABRIC_IWARP,
};

#define LINE(line) (1U << DAPL_LINE_##line)
#define ANY_LINE (~0U)

/* The first row that fits serves the line. A second manager is left out if it cannot open. */
static const struct row {
	unsigned int lines;
	unsigned int fabrics;
	const struct dapl_device_ops *device;
	const struct dapl_cm_ops *managers[DAPL_MAX_MANAGERS];
} rows[] = {
	{ ANY_LINE, FABRIC_SHM, &shm_device_ops, { &shm_cm_ops } },
	{ LINE(UCM), FABRIC_INFINIBAND, &verbs_device_ops, { &ucm_cm_ops, &cma_cm_ops } },
	{ LINE(SCM) | LINE(UCM),
	  FABRIC_INFINIBAND | FABRIC_ROCE,
	  &verbs_device_ops,
	  { &scm_cm_ops, &cma_cm_ops } },
	{ ANY_LINE, FABRIC_RDMA, &verbs_device_ops, { &cma_cm_ops } },
};

static struct dapl_list adapters = { &adapters, &adapters };

static const struct row *find_row(enum dapl_line line, unsigned int fabrics)
{
	const struct row *row = rows;

	while (!(row->lines & 1U << line) || !(row->fabrics & fabrics))
		row++;
	return row;
}

static enum fabric fabric_of(const struct dapl_hca *hca)
{
	if (hca->link == DAPL_LINK_SHM)
		return FABRIC_SHM;
	if (hca->link == DAPL_LINK_IWARP)
		return FABRIC_IWARP;
	return hca->lid || hca->link == DAPL_LINK_INFINIBAND ? FABRIC_INFINIBAND : FABRIC_ROCE;
}

static void close_back_ends(struct dapl_adapter *adapter)
{
	while (adapter->cm_count) {
		struct dapl_cm *cm = adapter->cms[--adapter->cm_count];

		cm->ops->close(cm);
	}
	adapter->hca->ops->close(adapter->hca);
	adapter->hca = NULL;
}

static DAT_RETURN open_managers(struct dapl_adapter *adapter, const struct row *row)
{
	for (size_t i = 0; i < ARRAY_SIZE(row->managers) && row->managers[i]; i++) {
		const DAT_RETURN ret = row->managers[i]->open(adapter->hca, &adapter->cms[i]);

		if (ret)
			return i && ret == DAPL_ABSENT ? DAT_SUCCESS : ret;
		adapter->cm_count++;
	}
	return DAT_SUCCESS;
}

static void adapter_free(struct dapl_adapter *adapter)
{
	dapl_control_put(adapter->control);
	free(adapter);
}

static void finish_close(struct dapl_job *job)
{
	struct dapl_adapter *adapter = container_of(job, struct dapl_adapter, close_job);

	dapl_lock(&dapl_process_lock);
	dapl_list_del(&adapter->link);
	dapl_unlock(&dapl_process_lock);
	close_back_ends(adapter);
	if (adapter->awaited)
		dapl_control_broadcast(adapter->control);
	else
		adapter_free(adapter);
}

DAT_RETURN dapl_adapter_open(struct dapl_control *control, enum dapl_line line,
			     const struct dapl_port *port, const struct dapl_settings *settings,
			     struct dapl_adapter **out)
{
	const struct row *row = find_row(line, dapl_port_is_shm(port) ? FABRIC_SHM : FABRIC_RDMA);
	struct dapl_adapter *adapter = calloc(1, sizeof(*adapter));
	const struct dapl_hca model = { .ops = row->device,
					.adapter = adapter,
					.control = control,
					.settings = *settings,
					.port = *port };
	DAT_RETURN ret;

	if (!adapter)
		return dapl_no_memory("open an adapter");
	adapter->control = control;
	adapter->close_job = (struct dapl_job){ .control = control, .run = finish_close };
	dapl_list_init(&adapter->conns);
	dapl_list_init(&adapter->conn_order);
	ret = row->device->open(&model, &adapter->hca);
	if (ret)
		goto free_adapter;
	ret = open_managers(adapter, find_row(line, fabric_of(adapter->hca)));
	if (ret)
		goto close_hca;
	if (!IN6_IS_ADDR_UNSPECIFIED(&adapter->cms[0]->gid))
		adapter->hca->gid = adapter->cms[0]->gid;

	dapl_control_get(control);
	dapl_lock(&dapl_process_lock);
	dapl_list_add(&adapters, &adapter->link);
	dapl_unlock(&dapl_process_lock);
	*out = adapter;
	return DAT_SUCCESS;

close_hca:
	close_back_ends(adapter);
free_adapter:
	free(adapter);
	return ret;
}

static void close_if_unused(struct dapl_adapter *adapter)
{
	if (adapter->closing && dapl_list_empty(&adapter->conns))
		dapl_job_queue(&adapter->close_job);
}

void dapl_adapter_conn_destroyed(struct dapl_adapter *adapter)
{
	close_if_unused(adapter);
	if (adapter->awaited && !dapl_list_empty(&adapter->conns))
		dapl_control_broadcast(adapter->control);
}

static bool only_parked_remain(const struct dapl_adapter *adapter)
{
	dapl_list_for_each(node, &adapter->conns)
		if (!dapl_conn_is_parked(container_of(node, struct dapl_conn, link)))
			return false;
	return !dapl_list_empty(&adapter->conns);
}

void dapl_adapter_close(struct dapl_adapter *adapter)
{
	const uint64_t limit = dapl_now() + WORKER_LIMIT;
	struct dapl_control *control = adapter->control;

	adapter->closing = true;
	adapter->awaited = true;
	close_if_unused(adapter);
	while (adapter->hca) {
		if (!only_parked_remain(adapter))
			dapl_control_wait(control, DAPL_NEVER);
		else if (control->workers && dapl_now() < limit)
			dapl_control_wait(control, limit);
		else
			break;
	}
	adapter->awaited = false;
	if (!adapter->hca)
		adapter_free(adapter);
}

void dapl_adapters_abandon(void)
{
	dapl_list_for_each(node, &adapters) {
		const struct dapl_adapter *adapter = container_of(node, struct dapl_adapter, link);

		if (adapter->ia)
			dapl_ia_inherit(adapter->ia);
		for (unsigned int i = 0; i < adapter->cm_count; i++)
			adapter->cms[i]->ops->abandon(adapter->cms[i]);
		adapter->hca->ops->abandon(adapter->hca);
	}
	dapl_list_init(&adapters);
}
