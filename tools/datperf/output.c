// SPDX-License-Identifier: BSD-2-Clause
/* The results, as a table that fills in during the run or as JSON after it. */
#include <stdio.h>

#include "config.h"
#include "tools/common/json.h"
#include "tools/datperf/output.h"

static double per_second(const struct result *result)
{
	return (double)result->rate.count / result->rate.seconds;
}

static double megabytes_per_second(const struct result *result)
{
	return per_second(result) * result->size / 1e6;
}

void table_begin(const struct link *link)
{
	const struct address_text server = describe_address((const struct sockaddr *)&link->server);
	const struct plan *plan = &link->plan;

	printf("%s (%s %u.%u) to %s, %s, window %u, %u connection%s\n", link->adapter.name,
	       link->adapter.provider.provider_name, link->adapter.provider.provider_version_major,
	       link->adapter.provider.provider_version_minor, server.text,
	       plan->wait ? "waiting" : "polling", plan->window, plan->connections,
	       plan->connections == 1 ? "" : "s");
	printf("Latency is half a round trip for send and write, and the whole for the others.\n\n");
	printf("%-8s %9s %12s %12s %12s %12s\n", "test", "bytes", "median us", "p99 us", "MB/s",
	       "per second");
	flush_output(stdout);
}

void table_label(const struct result *result)
{
	if (result->test == TEST_CONNECT)
		printf("%-8s %9s", test_names[result->test], "-");
	else
		printf("%-8s %9u", test_names[result->test], result->size);
	flush_output(stdout);
}

void table_latency(const struct result *result)
{
	if (result->latency.count)
		printf(" %12.3f %12.3f", result->latency.median_us, result->latency.p99_us);
	else
		printf(" %12s %12s", "-", "-");
	flush_output(stdout);
}

void table_rate(const struct result *result)
{
	if (!result->rate.count)
		printf(" %12s %12s\n", "-", "-");
	else if (result->test == TEST_CONNECT)
		printf(" %12s %12.0f\n", "-", per_second(result));
	else
		printf(" %12.2f %12.0f\n", megabytes_per_second(result), per_second(result));
	flush_output(stdout);
}

static void put_result(struct json *json, const struct result *result)
{
	json_begin_object(json, NULL);
	json_string(json, "test", test_names[result->test]);
	if (result->test != TEST_CONNECT)
		json_uint(json, "bytes", result->size);
	if (result->latency.count) {
		json_begin_object(json, "latency");
		json_uint(json, "count", result->latency.count);
		json_double(json, "median_us", result->latency.median_us);
		json_double(json, "p99_us", result->latency.p99_us);
		json_end_object(json);
	}
	if (result->rate.count) {
		json_begin_object(json, "rate");
		json_uint(json, "count", result->rate.count);
		json_double(json, "seconds", result->rate.seconds);
		json_double(json, "per_second", per_second(result));
		if (result->test != TEST_CONNECT)
			json_double(json, "mb_per_second", megabytes_per_second(result));
		json_end_object(json);
	}
	json_end_object(json);
}

void print_json(FILE *out, const struct link *link, const struct result *results, size_t count)
{
	const struct address_text server = describe_address((const struct sockaddr *)&link->server);
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_string(&json, "adapter", link->adapter.name);
	json_string(&json, "provider", link->adapter.provider.provider_name);
	json_string(&json, "server", server.text);
	json_bool(&json, "wait", link->plan.wait);
	json_uint(&json, "window", link->plan.window);
	json_uint(&json, "connections", link->plan.connections);
	json_begin_array(&json, "results");
	for (size_t i = 0; i < count; i++)
		put_result(&json, &results[i]);
	json_end_array(&json);
	json_end_object(&json);
	flush_output(out);
}
