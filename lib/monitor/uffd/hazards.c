/* SPDX-License-Identifier: BSD-3-Clause */
/* Copyright the pindown authors */

/* The surroundings in which registering memory with userfaultfd would harm the program. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "monitor/uffd/calls.h"
#include "os/text_file.h"

#define NVIDIA_UVM "/sys/module/nvidia_uvm"

/* Every run-time library that has LeakSanitizer defines it. */
extern void __lsan_do_leak_check(void) __attribute__((weak));

/* valgrind runs one thread at a time, so no reader could run while an unmap waits for it. */
static bool is_under_valgrind(void)
{
	const char *preload = getenv("LD_PRELOAD");

	return preload && strstr(preload, "/vgpreload_core");
}

/* CUDA may load nvidia_uvm long after we have asked. On x86-64 alone, HMM is then on by default. */
static bool may_have_nvidia_hmm(void)
{
	char is_disabled[4];

	if (text_file_field(NVIDIA_UVM "/parameters/uvm_disable_hmm", "", is_disabled,
			    sizeof(is_disabled)))
		return *is_disabled == 'N';
#ifdef __x86_64__
	return !access("/sys/module/nvidia", F_OK) && access(NVIDIA_UVM, F_OK);
#else
	return false;
#endif
}

int uffd_refuse_hazards(bool is_named, struct error_text *error)
{
	if (is_under_valgrind())
		return error_describe(error, -EOPNOTSUPP,
				      "userfaultfd does not work under valgrind");
	if (is_named)
		return 0;
	/* It stops the reader, and then waits for a thread that is waiting for the reader. */
	if (__lsan_do_leak_check)
		return error_describe(error, -EOPNOTSUPP,
				      "LeakSanitizer's scan can deadlock against userfaultfd");
	if (may_have_nvidia_hmm())
		return error_describe(
			error, -EOPNOTSUPP,
			"with NVIDIA's HMM on, a GPU faults on memory that userfaultfd watches: "
			"load pindown.ko, or give --monitor uffd (PINDOWN_MONITOR=uffd) if GPUs touch "
			"only memory from CUDA");
	return 0;
}
