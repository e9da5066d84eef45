// SPDX-License-Identifier: BSD-2-Clause
/* The client's work: one measurement after another. */
#include <string.h>

#include "tools/datperf/control.h"
#include "tools/datperf/sweep.h"

enum {
	WARM_UP_SHARE = 10, /* a tenth of the measurement */
	WARM_UP_GROWTH = 4,
};

struct total {
	uint64_t count, ns;
};

/* Leaves batch->count at a number that takes a fair part of the duration. */
static void warm_up(struct link *link, const struct options *options, struct batch *batch)
{
	if (options->iterations) {
		batch->count = options->iterations / WARM_UP_SHARE + 1;
		batch_run(link, batch);
		batch->count = options->iterations;
		return;
	}
	batch->count = 1;
	while (batch_run(link, batch) < options->duration_ns / WARM_UP_SHARE)
		batch->count *= WARM_UP_GROWTH;
}

/* Both ends must know a batch's count, so a duration is filled with several. */
static struct total measure(struct link *link, const struct options *options, struct batch *batch)
{
	struct total total = { 0 };

	warm_up(link, options, batch);
	memset(batch->samples, 0, sizeof(*batch->samples));
	for (;;) {
		double left;

		total.ns += batch_run(link, batch);
		total.count += batch->count;
		if (options->iterations || total.ns >= options->duration_ns * 9 / 10)
			return total;
		left = (double)(options->duration_ns - total.ns);
		batch->count = (uint64_t)(left * (double)total.count / (double)total.ns) + 1;
	}
}

static void record_latency(struct result *result, const struct histogram *samples)
{
	const bool pingpong = result->test != TEST_READ && result->test != TEST_CONNECT;
	const double divisor = pingpong ? 2000 : 1000;

	result->latency.count = samples->count;
	result->latency.median_us = (double)histogram_percentile(samples, 50) / divisor;
	result->latency.p99_us = (double)histogram_percentile(samples, 99) / divisor;
}

static void record_rate(struct result *result, struct total total)
{
	result->rate.count = total.count;
	result->rate.seconds = (double)total.ns / 1e9;
}

static void measure_row(struct link *link, const struct options *options, struct batch *batch,
			struct result *result)
{
	const bool table = !options->json;

	*result = (struct result){ .test = batch->test, .size = batch->size };
	if (table)
		table_label(result);

	batch->mode = MODE_LATENCY;
	if (batch->test == TEST_CONNECT) {
		record_rate(result, measure(link, options, batch));
		record_latency(result, batch->samples);
	} else if (options->modes & 1U << MODE_LATENCY) {
		measure(link, options, batch);
		record_latency(result, batch->samples);
	}
	if (table)
		table_latency(result);

	batch->mode = MODE_BANDWIDTH;
	if (batch->test != TEST_CONNECT && options->modes & 1U << MODE_BANDWIDTH)
		record_rate(result, measure(link, options, batch));
	if (table)
		table_rate(result);
}

static struct plan make_plan(const struct link *link, const struct options *options)
{
	const uint32_t max_window = link_max_window(link);
	struct plan plan = {
		.window = options->window,
		.connections = options->connections,
		.wait = options->wait,
		.datagrams = options->tests & 1U << TEST_DATAGRAM,
	};

	if (!plan.window)
		plan.window = max_window < DEFAULT_WINDOW ? max_window : DEFAULT_WINDOW;
	for (unsigned int i = 0; i < options->size_count; i++)
		if (options->sizes[i] > plan.max_size)
			plan.max_size = options->sizes[i];
	return plan;
}

size_t sweep(struct link *link, const struct options *options, struct result *results)
{
	static struct histogram samples;
	struct batch batch = { .samples = &samples };
	size_t count = 0;

	link->plan = make_plan(link, options);
	control_propose(link);
	if (!options->json)
		table_begin(link);
	for (batch.test = 0; batch.test < TESTS; batch.test++) {
		const unsigned int sizes = batch.test == TEST_CONNECT ? 1 : options->size_count;

		if (!(options->tests & 1U << batch.test))
			continue;
		for (unsigned int i = 0; i < sizes; i++) {
			batch.size = options->sizes[i];
			if (batch.test != TEST_DATAGRAM || batch.size <= link_max_datagram(link))
				measure_row(link, options, &batch, &results[count++]);
		}
	}
	control_quit(link);
	return count;
}
