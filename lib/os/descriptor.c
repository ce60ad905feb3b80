/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/base.h"
#include "os/descriptor.h"
#include "os/memory.h"

/* The kernel's default ceiling. A descriptor above it is closed by exec alone. */
#define TRACKED (1 << 20)

/* Wiped by fork. */
struct guard {
	pthread_mutex_t lock;
	bool set_is_ours;
};

static void *_Atomic guard_slot;

/* Guarded by guard->lock. A child inherits the set, and may trust it only in our fork handler. */
static unsigned char set[TRACKED / NBBY];
static int set_end;

static struct guard *get_guard(void)
{
	return memory_map_wiped_once(&guard_slot, sizeof(struct guard));
}

static void lock_set(void)
{
	struct guard *guard = get_guard();

	pthread_mutex_lock(&guard->lock);
	if (!guard->set_is_ours) {
		memset(set, 0, howmany(set_end, NBBY));
		set_end = 0;
		guard->set_is_ours = true;
	}
}

static void unlock_set(void)
{
	pthread_mutex_unlock(&get_guard()->lock);
}

/* Neither this nor the bell's calls go through libc, where they would be cancellation points. */
static void close_now(int fd)
{
	syscall(SYS_close, fd);
}

static void close_set_in_child(void)
{
	for (int fd = 0; fd < set_end; fd++)
		if (isset(set, fd))
			close_now(fd);
}

static void install_fork_handlers(void)
{
	pthread_atfork(lock_set, unlock_set, close_set_in_child);
}

bool descriptors_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!get_guard())
		return false;
	pthread_once(&once, install_fork_handlers);
	lock_set();
	return true;
}

int descriptors_add_and_unlock(int fd)
{
	if (fd < 0) {
		fd = -errno;
	} else if (fd < TRACKED) {
		setbit(set, fd);
		set_end = MAX(set_end, fd + 1);
	}
	unlock_set();
	return fd;
}

void descriptor_close(int *fd)
{
	if (*fd < 0)
		return;
	lock_set();
	if (*fd < TRACKED)
		clrbit(set, *fd);
	close_now(*fd);
	unlock_set();
	*fd = -1;
}

int bell_open(void)
{
	return descriptor_open(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void bell_ring(int bell)
{
	uint64_t one = 1;

	syscall(SYS_write, bell, &one, sizeof(one));
}

void bell_silence(int bell)
{
	uint64_t rings;

	syscall(SYS_read, bell, &rings, sizeof(rings));
}

bool descriptor_wait(int fd, int bell)
{
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN }, { .fd = bell, .events = POLLIN } };

	while (poll(fds, ARRAY_SIZE(fds), -1) <= 0)
		;
	/* A program that closes our descriptors behind our back ends the wait too. */
	return !fds[1].revents && !(fds[0].revents & POLLNVAL);
}
