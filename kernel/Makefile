# SPDX-License-Identifier: BSD-3-Clause OR GPL-2.0-only
# Builds pindown.ko on its own: make -C kernel [KDIR=<the kernel's headers>] [install | clean]
KDIR ?= /lib/modules/$(shell uname -r)/build

# BTF would need pahole and the kernel's vmlinux, which packages of headers lack.
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES=

.PHONY: modules install clean headers

modules clean: headers
	+$(KBUILD) $@

install: modules
	+$(KBUILD) modules_install

headers:
	$(if $(wildcard $(KDIR)/Makefile),,$(error No kernel headers in $(KDIR): install them, or set KDIR))
