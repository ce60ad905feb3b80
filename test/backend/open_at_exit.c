/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/*
 * For LeakSanitizer: exits, in a child and in the parent, with a cache and a watcher that hold the
 * only pointers to blocks of every kind. With an argument it closes both first, which leaks them.
 */

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <pindown/watch.h>

/* Each kind has a size of its own, by which a report names it. */
enum { BACKEND_CONTEXT = 101, LOG_CONTEXT, HANDLE, IN_REGION_DATA, WATCH_CONTEXT };

static struct pindown_cache *cache;
static struct pindown_watcher *watcher;

static int reg(void *context, struct pindown_region *region)
{
	(void)context;
	region->handle = malloc(HANDLE);
	*(void **)pindown_region_data(region) = malloc(IN_REGION_DATA);
	return 0;
}

static void dereg(void *context, struct pindown_region *region)
{
	(void)context, (void)region;
}

/* On a thread of its own, so that no pointer stays behind on a stack. */
static void *fill(void *unused)
{
	const struct pindown_backend backend = { .size = sizeof(backend),
						 .context = malloc(BACKEND_CONTEXT),
						 .reg = reg,
						 .dereg = dereg,
						 .data_size = sizeof(void *) };
	const struct pindown_region *region;
	struct pindown_options options;
	struct pindown_watch *watch;
	static char buffer[64];
	void *owned;

	pindown_options_init(&options, sizeof(options));
	options.monitor = PINDOWN_MONITOR_ANNOUNCED;
	if (pindown_watcher_open(&options, &watcher) ||
	    pindown_watch_add(watcher, buffer, sizeof(buffer), malloc(WATCH_CONTEXT), &watch))
		_exit(2);
	options.log_context = malloc(LOG_CONTEXT);
	if (pindown_open(&backend, &options, &cache) || pindown_alloc(cache, 1, 0, &owned) ||
	    pindown_acquire(cache, buffer, sizeof(buffer), 0, &region))
		_exit(2);
	pindown_release(cache, region);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int status;

	(void)argv;
	if (pthread_create(&thread, NULL, fill, NULL) || pthread_join(thread, NULL))
		return 2;
	if (argc > 1)
		return pindown_close(cache) || pindown_watcher_close(watcher) ? 2 : 0;
	if (!fork())
		return 0;
	return wait(&status) < 0 || status;
}
