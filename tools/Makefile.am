# SPDX-License-Identifier: BSD-3-Clause
SUBDIRS = info run
EXTRA_DIST = demo soak guest guest.d/init guest.d/provide.bash
