# SPDX-License-Identifier: BSD-3-Clause
EXTRA_DIST = demo guest guest.d/init guest.d/provide.bash
