#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
#
# The C code in the README and in docs/, and the links between the pages.
#
# A page's blocks marked "c" become 1.c, 2.c and so on; a line that starts with "..." leaves something
# out, and so cuts block 1 into 1.c, 1-2.c and so on. By default all.c, which is all of them in order,
# must compile. A page whose code needs a setting, or can be run, has a program test/docs/PAGE.c.in
# that includes each piece where it fits: that must build, and exit with 0.

. "$(dirname "$0")/lane.bash"

PACKAGES=(liburing libibverbs ompi-c)

# extract PAGE: into the current directory. Line marks make a compiler's message name the page.
extract() {
	awk -v page="$1" '
		function start(name) {
			file = name ".c"
			print "#include \"" file "\"" >"all.c"
			print "#line " NR + 1 " \"" page "\"" >file
		}
		/^ *```[cC] *$/ { pieces = 1; start(++blocks); next }
		file && /^[ \t]*\.\.\./ { start(blocks "-" ++pieces); next }
		/^ *```/ { file = "" }
		file { print >file }' "$1"
}

compile() {
	local flags

	read -ra flags < <(pkg-config --cflags "${PACKAGES[@]}")
	"${CC:-cc}" -std=gnu11 -D_GNU_SOURCE -Wall -Werror -iquote . -I"$SRC/include" \
		-I"$SRC/kernel" "${flags[@]}" -x c -c -MMD -o page.o "$1"
}

build_and_run() {
	local block libraries

	compile "$1"
	for block in [0-9]*.c; do
		grep -qE " $block( |\$)" page.d || { echo "$1 leaves out $block" && return 1; }
	done
	read -ra libraries < <(pkg-config --libs "${PACKAGES[@]}")
	"$BUILD/libtool" --quiet --tag=CC --mode=link "${CC:-cc}" -no-install -pthread -o page page.o \
		"$BUILD"/lib/backend/libpindown-{uring,verbs,cuda}.la "$BUILD/lib/libpindown.la" \
		"${libraries[@]}"
	timeout -s KILL 60 ./page
}

code_works() {
	local program

	program=$SRC/test/docs/$(basename "$1" .md).c.in
	cd "$(mktemp -d -p "$scratch")"
	extract "$SRC/$1"
	if [[ -f $program ]]; then
		build_and_run "$program"
	else
		compile all.c
	fi
}

# has_heading PAGE ANCHOR
has_heading() {
	sed -n 's/^##* //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd '[:alnum:]_\n-' | grep -qxF "$2"
}

links_resolve() {
	local page link file broken=0

	while IFS=: read -r page link; do
		file=$(dirname "$page")/${link%%#*}
		[[ $link != '#'* ]] || file=$page
		if [[ ! -e $file ]] || { [[ $link == *'#'* ]] && ! has_heading "$file" "${link#*#}"; }; then
			echo "$page: nothing at $link"
			broken=1
		fi
	done < <(grep -oHP '\]\(\K[^):, ]+(?=\))' "$@")
	return "$broken"
}

cd "$SRC" || exit
shopt -s nullglob
pages=(*.md docs/*.md docs/internals/*.md)

for page in "${pages[@]}"; do
	if grep -q '^ *```[cC] *$' "$page"; then
		check "the code in $page" code_works "$page"
	fi
done
check "links between the pages" links_resolve "${pages[@]}"
