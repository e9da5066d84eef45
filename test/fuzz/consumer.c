// SPDX-License-Identifier: BSD-2-Clause
/* The consumer in the shm fuzzers, and what it may count on whatever its peer does. */
#include <dirent.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dapl/object.h"
#include "rig.h"

enum {
	QUEUE_LENGTH = 2 * MAX_POSTS,
	DEPTH = 2 * SHM_SLOTS
};

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *params);
void *__real_shm_file_map(enum shm_file kind, int fd);
void *__wrap_shm_file_map(enum shm_file kind, int fd);
void *__real_shm_file_create(enum shm_file kind, int *fd);
void *__wrap_shm_file_create(enum shm_file kind, int *fd);
void __real_shm_file_unmap(enum shm_file kind, const void *memory);
void __wrap_shm_file_unmap(enum shm_file kind, const void *memory);

struct consumer consumer;

static atomic_int mappings;
static int idle_resources;
static sem_t visited;
static struct dapl_control *control;

/* LeakSanitizer does not see mappings, so the linker brings those calls here to be counted. */
static void *counted(void *memory)
{
	mappings += memory != NULL;
	return memory;
}

void *__wrap_shm_file_map(enum shm_file kind, int fd)
{
	return counted(__real_shm_file_map(kind, fd));
}

void *__wrap_shm_file_create(enum shm_file kind, int *fd)
{
	return counted(__real_shm_file_create(kind, fd));
}

void __wrap_shm_file_unmap(enum shm_file kind, const void *memory)
{
	mappings -= memory != NULL;
	__real_shm_file_unmap(kind, memory);
}

static int count_resources(void)
{
	static DIR *descriptors;
	int count = mappings;

	if (!descriptors)
		descriptors = opendir("/proc/self/fd");
	REQUIRE(descriptors);
	for (rewinddir(descriptors); readdir(descriptors);)
		count++;
	return count;
}

/* With these blocked, a fault would kill the process with no report, and lose the input. */
static void unblock_faults(struct dapl_job *job)
{
	sigset_t faults;

	(void)job;
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	REQUIRE(!pthread_sigmask(SIG_UNBLOCK, &faults, NULL));
}

static void visit(struct dapl_job *job)
{
	(void)job;
	sem_post(&visited);
}

/* One turn may have polled its descriptors already, and the next may leave a job for a third. */
void settle(void)
{
	static struct dapl_job job = { .run = visit };

	if (!job.control)
		job.control = control;
	for (int turn = 0; turn < 3; turn++) {
		dapl_job_queue(&job);
		REQUIRE(!TEMP_FAILURE_RETRY(sem_wait(&visited)));
		/* The thread holds the lock to the end of its turn. */
		dapl_control_lock(control);
		dapl_control_unlock(control);
	}
}

static DAT_EVD_HANDLE evd_create(DAT_EVD_FLAGS flags)
{
	DAT_EVD_HANDLE evd;

	OK(dat_evd_create(consumer.ia, QUEUE_LENGTH, DAT_HANDLE_NULL, flags, &evd));
	return evd;
}

/* LeakSanitizer does not look into the provider's pools, so it can judge only after this. */
static void consumer_close(void)
{
	OK(dat_ia_close(consumer.ia, DAT_CLOSE_ABRUPT_FLAG));
}

void consumer_open(void)
{
	static DAT_PROVIDER_INFO info = { "fuzzed", DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
					  DAT_TRUE };
	static struct dapl_job first_job = { .run = unblock_faults };

	REQUIRE(!sem_init(&visited, 0, 0));
	dat_provider_init(&info, "shm 0");
	OK(dat_ia_open(info.ia_name, QUEUE_LENGTH, &consumer.async_evd, &consumer.ia));
	REQUIRE(!atexit(consumer_close));
	OK(dat_pz_create(consumer.ia, &consumer.pz));
	control = ((const struct dapl_object *)consumer.pz)->control;
	first_job.control = control;
	dapl_job_queue(&first_job);
	consumer.cr_evd = evd_create(DAT_EVD_CR_FLAG);
	consumer.conn_evd = evd_create(DAT_EVD_CONNECTION_FLAG);
	OK(dat_psp_create_any(consumer.ia, &consumer.qual, consumer.cr_evd, DAT_PSP_CONSUMER_FLAG,
			      &consumer.psp));
}

void consumer_begin(void)
{
	const DAT_EP_ATTR attr = {
		.service_type = DAT_SERVICE_TYPE_RC,
		.max_message_size = 1 << 20,
		.max_rdma_size = 1 << 20,
		.max_recv_dtos = DEPTH,
		.max_request_dtos = DEPTH,
		.max_recv_iov = 4,
		.max_request_iov = 4,
		.max_rdma_read_in = 4,
		.max_rdma_read_out = 4,
		.max_rdma_read_iov = 4,
		.max_rdma_write_iov = 4,
	};

	if (!idle_resources)
		idle_resources = count_resources();
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		consumer.ledger[i] = (struct ledger){ .evd = evd_create(DAT_EVD_DTO_FLAG) };
	OK(dat_ep_create(consumer.ia, consumer.pz, consumer.ledger[DAPL_RECEIVES].evd,
			 consumer.ledger[DAPL_REQUESTS].evd, consumer.conn_evd, &attr,
			 &consumer.ep));
	consumer.started = consumer.established = false;
	consumer.ending = 0;
}

void consumer_connect(uint16_t port)
{
	struct sockaddr_in here = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };

	OK(dat_ep_connect(consumer.ep, (struct sockaddr *)&here, port, DAT_TIMEOUT_INFINITE, 0,
			  NULL, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
	consumer.started = true;
}

void consumer_accept(DAT_CR_HANDLE cr)
{
	OK(dat_cr_accept(cr, consumer.ep, 0, NULL));
	consumer.started = true;
}

DAT_CR_HANDLE consumer_request(void)
{
	DAT_EVENT event;

	if (dat_evd_dequeue(consumer.cr_evd, &event))
		return DAT_HANDLE_NULL;
	REQUIRE(event.event_number == DAT_CONNECTION_REQUEST_EVENT);
	return event.event_data.cr_arrival_event_data.cr_handle;
}

DAT_DTO_COOKIE consumer_cookie(enum dapl_direction direction)
{
	return (DAT_DTO_COOKIE){ .as_64 = consumer.ledger[direction].posted };
}

bool consumer_posted(enum dapl_direction direction, uint32_t length, DAT_RETURN ret)
{
	struct ledger *ledger = &consumer.ledger[direction];

	if (ret) {
		REQUIRE(DAT_GET_TYPE(ret) == DAT_INVALID_STATE ||
			ret == DAT_INSUFFICIENT_RESOURCES);
		return false;
	}
	REQUIRE(ledger->posted < MAX_POSTS);
	ledger->length[ledger->posted++] = length;
	return true;
}

static void take_completion(enum dapl_direction direction, const DAT_EVENT *event)
{
	const DAT_DTO_COMPLETION_EVENT_DATA *dto = &event->event_data.dto_completion_event_data;
	struct ledger *ledger = &consumer.ledger[direction];

	REQUIRE(dto->ep_handle == consumer.ep);
	REQUIRE(ledger->completed < ledger->posted && dto->user_cookie.as_64 == ledger->completed);
	REQUIRE(!ledger->failed || dto->status != DAT_DTO_SUCCESS);
	/* The length of a write with immediate data is not that of the receive. */
	REQUIRE(event->event_number == (DAT_EVENT_NUMBER)DAT_IB_DTO_EVENT ||
		(event->event_number == DAT_DTO_COMPLETION_EVENT &&
		 dto->transfered_length <= ledger->length[ledger->completed]));
	ledger->failed = dto->status != DAT_DTO_SUCCESS;
	ledger->completed++;
	if (consumer.on_completion)
		consumer.on_completion(direction, dto);
}

static void take_completions(void)
{
	DAT_EVENT event;

	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		while (!dat_evd_dequeue(consumer.ledger[i].evd, &event))
			take_completion((enum dapl_direction)i, &event);
}

static void require_all_complete(void)
{
	take_completions();
	for (int i = 0; i < DAPL_DIRECTIONS; i++)
		REQUIRE(consumer.ledger[i].completed == consumer.ledger[i].posted);
}

static void take_connection_event(const DAT_EVENT *event)
{
	const DAT_CONNECTION_EVENT_DATA *data = &event->event_data.connect_event_data;
	uint8_t copy[DAPL_MAX_PRIVATE_DATA];

	REQUIRE(consumer.started && !consumer.ending && data->ep_handle == consumer.ep);
	REQUIRE((size_t)data->private_data_size <= sizeof(copy));
	if (data->private_data_size)
		memcpy(copy, data->private_data, (size_t)data->private_data_size);
	if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
		REQUIRE(!consumer.established);
		consumer.established = true;
		return;
	}
	consumer.ending = event->event_number;
	REQUIRE(consumer.ending == DAT_CONNECTION_EVENT_DISCONNECTED ||
		(consumer.ending == DAT_CONNECTION_EVENT_BROKEN) == consumer.established);
	require_all_complete();
}

void consumer_poll(void)
{
	DAT_EVENT event;

	take_completions();
	while (!dat_evd_dequeue(consumer.conn_evd, &event))
		take_connection_event(&event);
}

void consumer_wait(enum dapl_direction direction)
{
	DAT_EVENT event;
	DAT_COUNT more;
	const DAT_RETURN ret = dat_evd_wait(consumer.ledger[direction].evd, 100, 1, &event, &more);

	if (ret != DAT_TIMEOUT_EXPIRED) {
		OK(ret);
		take_completion(direction, &event);
	}
}

void consumer_end(void)
{
	DAT_EVENT event;
	DAT_COUNT more;
	uint64_t deadline;

	while (consumer.started && !consumer.ending) {
		OK(dat_evd_wait(consumer.conn_evd, PATIENCE_US, 1, &event, &more));
		take_connection_event(&event);
	}
	if (consumer.started)
		require_all_complete();
	OK(dat_ep_free(consumer.ep));

	deadline = dapl_now() + PATIENCE_US * DAPL_USEC;
	do {
		DAT_CR_HANDLE cr;

		settle();
		cr = consumer_request();
		if (cr)
			OK(dat_cr_reject(cr, 0, NULL));
	} while (count_resources() != idle_resources && dapl_now() < deadline);
	REQUIRE(count_resources() == idle_resources);

	REQUIRE(dat_evd_dequeue(consumer.conn_evd, &event) == DAT_QUEUE_EMPTY);
	REQUIRE(dat_evd_dequeue(consumer.async_evd, &event) == DAT_QUEUE_EMPTY);
	for (int i = 0; i < DAPL_DIRECTIONS; i++) {
		REQUIRE(dat_evd_dequeue(consumer.ledger[i].evd, &event) == DAT_QUEUE_EMPTY);
		OK(dat_evd_free(consumer.ledger[i].evd));
	}
}
