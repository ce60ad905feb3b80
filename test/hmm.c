/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* NVIDIA's HMM, by a stand-in for the driver's files in a mount namespace of the test's own. */

#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "suite.h"

#ifdef __x86_64__
#define IS_ON_BY_DEFAULT true
#else
#define IS_ON_BY_DEFAULT false
#endif

static const struct driver {
	const char *name;
	const char *disable_hmm; /* the parameter, if it has one */
	bool has_uvm, is_refused;
} drivers[] = {
	{ "on", "N\n", true, true },
	{ "off", "Y\n", true, false },
	{ "older than HMM", NULL, true, false },
	{ "before CUDA has loaded nvidia_uvm", NULL, false, IS_ON_BY_DEFAULT },
};

static void load_driver(const struct driver *driver)
{
	FILE *file;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL))
		skip_test("it needs a mount namespace");
	expect_sys(mount("none", "/sys/module", "tmpfs", 0, NULL));
	expect(!chdir("/sys/module") && !mkdir("nvidia", 0755));
	if (driver->has_uvm)
		expect(!mkdir("nvidia_uvm", 0755) && !mkdir("nvidia_uvm/parameters", 0755));
	if (driver->disable_hmm) {
		expect(file = fopen("nvidia_uvm/parameters/uvm_disable_hmm", "we"));
		expect(fputs(driver->disable_hmm, file) >= 0 && !fclose(file));
	}
}

TEST_ROWS(auto_keeps_userfaultfd_from_a_gpu, UFFD | UNINSTRUMENTED, drivers)
{
	bool is_refused = drivers[index].is_refused;
	char *buffer = map_buffer(page);

	load_driver(&drivers[index]);
	deny_module();
	options.monitor = PINDOWN_MONITOR_AUTO;
	open_cache(REAL_PINS);
	expect_str_eq(pindown_monitor_name(cache), is_refused ? "none" : "uffd");
	expect(!use(buffer, page));
	expect_eq(use(buffer, page), !is_refused);
	expect_eq(count_logged(PINDOWN_LOG_WARNING, "NVIDIA's HMM"), is_refused);
	expect_eq(count_logged(PINDOWN_LOG_WARNING, "load pindown.ko, or give --monitor uffd"),
		  is_refused);
	close_cache();

	options.monitor = PINDOWN_MONITOR_UFFD;
	open_cache(REAL_PINS);
	warm(buffer, page);
}
