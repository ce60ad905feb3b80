# SPDX-License-Identifier: BSD-3-Clause
SUBDIRS = run
EXTRA_DIST = demo guest guest.d/init guest.d/provide.bash
