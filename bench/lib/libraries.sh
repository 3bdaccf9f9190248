# shellcheck shell=bash
# Puts Debian's Ruby libraries where bench/libraries.rb finds them. Needs ci/lib/common.sh and $RUBY.
#
#   $LIBRARIES/pure/PACKAGE/       an unpacked binary package, shared by all hosts
#   $LIBRARIES/source/PACKAGE/     an unpacked source package
#   $LIBRARIES/hosts/HOST/NAME/    a library's Ruby files with its extension, built for one host

LIBRARIES=$TALLY_CACHE/libraries
BENCH=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Makes other scripts that fetch libraries wait until this one has exited.
lock_libraries() {
  mkdir -p "$LIBRARIES"/{pure,source}
  exec 9>"$LIBRARIES/lock"
  flock 9
}

# pure_libraries SUITE PACKAGE...
pure_libraries() {
  local suite=$1 package missing=() work=$LIBRARIES/work
  shift
  for package in "$@"; do
    [[ -d $LIBRARIES/pure/$package ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "fetching ${missing[*]}"
  rm -rf "$work" && mkdir "$work"
  (cd "$work" && private_apt deb "$suite" download "${missing[@]}" >&2)
  for package in "${missing[@]}"; do
    dpkg-deb -x "$work/$package"_*.deb "$work/$package"
    mv "$work/$package" "$LIBRARIES/pure/"
  done
  rm -rf "$work"
}

# source_package SUITE PACKAGE
source_package() {
  local work=$LIBRARIES/work
  [[ ! -d $LIBRARIES/source/$2 ]] || return 0
  need_packages dpkg-dev xz-utils
  say "fetching the source of $2"
  rm -rf "$work" && mkdir "$work"
  (cd "$work" && private_apt deb-src "$1" source --download-only "$2" >&2)
  dpkg-source -q --no-check -x "$work"/*.dsc "$work/tree" >&2
  mv "$work/tree" "$LIBRARIES/source/$2"
  rm -rf "$work"
}

# extension NAME SUITE SOURCE_PACKAGE LIB_DIR EXTCONF [EXTCONF_ARGUMENT...]
# Builds a C extension for $RUBY, once. LIB_DIR and EXTCONF are relative to the top of the source package.
extension() {
  local name=$1 suite=$2 package=$3 lib=$4 extconf=$5 host
  shift 5
  host=$(env -u RUBY_GC_LIBRARY "$RUBY" -r "$BENCH/libraries.rb" -e 'print Libraries::HOST')
  [[ ! -d $host/$name ]] || return 0
  need_packages build-essential
  source_package "$suite" "$package"
  local tree=$LIBRARIES/source/$package work=$LIBRARIES/work log=$host/$name.log
  say "building $name for $RUBY"
  rm -rf "$work" && mkdir -p "$work/build" "$host"
  cp -rL "$tree/$lib" "$work/lib"
  if ! (
    unset RUBY_GC_LIBRARY MAKEFLAGS
    cd "$work/build" && "$RUBY" "$tree/$extconf" "$@" &&
      make -j"$(nproc)" install-so sitearchdir="$work/lib" sitelibdir="$work/lib"
  ) >"$log" 2>&1; then
    tail -n 30 "$log" >&2
    die "could not build $name; the whole log is $log"
  fi
  mv "$work/lib" "$host/$name"
  rm -rf "$work"
}
