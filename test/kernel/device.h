/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* Thin wrappers over /dev/pindown. Those that give an int give 0 or a negative errno. */
#ifndef TEST_KERNEL_DEVICE_H
#define TEST_KERNEL_DEVICE_H

#include <check.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pindown_uapi.h"

#define PAGE 4096UL
#define HUGE_PAGE (2UL << 20)
#define MOST (1U << 24) /* the greatest depth, and the most slots */
#define NOBODY 65534

#define ARRAY_SIZE(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define COOKIE(slot) (0xc00c1e00000000ULL | (slot))

/* Unlike Check's own, these cost no system call when they hold, and so suit loops and threads. */
#define require(condition) ((condition) ? (void)0 : fail_at(__FILE__, __LINE__, #condition))
#define require_errno(call, error) require((long)(call) == -1 && errno == (error))
_Noreturn void fail_at(const char *file, int line, const char *condition);

struct queue {
	int fd;
	const volatile struct pindown_marks *shared;
	size_t shared_size;
};

/* The long count under tools/check --full, and otherwise the short one. */
int count_of(int short_count, int long_count);

void become(uid_t user);
void become_nobody(void);
void stay_on_this_cpu(void);
void write_file(const char *path, const char *text);
void expect_clean_exit(pid_t child);

/* The number after the first line's prefix in a file of /proc or /sys. */
long read_field(const char *path, const char *prefix);

/* For what the kernel does in the background: false if it takes more than a minute. */
bool eventually(bool (*condition)(long argument), long argument);

char *map_pages(size_t count);

/* Each page is a mapping of its own, and the odd ones are writable. */
char *map_striped(size_t count);

int open_device(void);
int call(int fd, unsigned long command, const void *argument);
int call_batch(int fd, unsigned long command, const void *items, uint32_t count);
int create(int fd, uint32_t depth, uint32_t slots);

struct queue queue_open(uint32_t depth, uint32_t slots);
void queue_close(const struct queue *queue);

int watch(const struct queue *queue, uint32_t slot, const void *start, size_t length);
int unwatch(const struct queue *queue, uint32_t slot);
int fire(const struct queue *queue, uint32_t slot);

/* Slot i watches page i, or is unwatched, for each i below count. */
void watch_pages(const struct queue *queue, const char *pages, uint32_t count);
void unwatch_pages(const struct queue *queue, uint32_t count);

bool is_armed(const struct queue *queue, uint32_t slot);
bool is_readable(int fd);

/* The next cookie, or a negative errno. */
int64_t next_event(const struct queue *queue);

void add_argument_tests(TCase *tests);
void add_event_tests(TCase *tests);
void add_change_tests(TCase *tests);
void add_race_tests(TCase *tests);
void add_arming_tests(TCase *tests);
void add_resource_tests(TCase *tests);
void add_departure_tests(TCase *tests);

#endif
