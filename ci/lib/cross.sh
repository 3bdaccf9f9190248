# shellcheck shell=bash
# Builds tally for other machines than this one. Source common.sh and build.sh first.

# The oldest glibc that Rust's standard library runs on.
OLDEST_GLIBC=2.17

# conda_prefix NAME PACKAGE...: installs the packages in the cache directory, once, and prints where.
conda_prefix() {
  local prefix=$TALLY_CACHE/$1
  shift
  command -v micromamba >/dev/null || die "this step takes $* from conda-forge, and needs micromamba on PATH"
  [[ -d $prefix/bin ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || return
  printf '%s\n' "$prefix"
}

# Prints a Ruby of this series. It cannot load a collector, but its headers are enough to compile one against. What
# tally takes from them is the same on x86-64 and aarch64.
headers_ruby() {
  local prefix
  prefix=$(conda_prefix "headers/$1" "ruby=$1") || return
  # That Ruby's compiler had this C23 header. Without the line, Ruby's headers look for it themselves.
  sed -i '/HAVE_STDCKDINT_H/d' "$prefix"/include/ruby-*/*/ruby/config.h || return
  printf '%s\n' "$prefix/bin/ruby"
}

# cross_build CPU PRODUCT DESTINATION CARGO_ARGUMENTS...: builds against the oldest glibc, and copies out one file.
cross_build() {
  local cpu=$1 product=$2 destination=$3 tools
  shift 3
  local target=$cpu-unknown-linux-gnu subdir=linux-${cpu/x86_64/64}
  tools=$(conda_prefix "toolchains/$cpu" "gcc_impl_$subdir=14" "sysroot_$subdir=$OLDEST_GLIBC" patchelf) || return
  local gnu=$tools/bin/$cpu-conda-linux-gnu
  local remap="'--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo', '--remap-path-prefix=$PWD=tally'"
  rustup --quiet target add "$target" &&
    env "CC_${target//-/_}=$gnu-gcc" "AR_${target//-/_}=$gnu-ar" \
      "BINDGEN_EXTRA_CLANG_ARGS=--sysroot=$tools/$cpu-conda-linux-gnu/sysroot" \
      cargo build --release --locked --target "$target" --target-dir "$TARGET_DIR/cross" \
      --config "target.$target.linker='$gnu-gcc'" --config "target.$target.rustflags=[$remap]" "$@" &&
    install -D "$TARGET_DIR/cross/$target/release/$product" "$destination" &&
    "$gnu-strip" --strip-debug "$destination" &&
    "$tools/bin/patchelf" --remove-rpath "$destination"
}

# cross_build_library CPU SERIES DESTINATION
cross_build_library() {
  local ruby strangers
  ruby=$(headers_ruby "$2") && RUBY=$ruby cross_build "$1" libtally.so "$3" -p tally --features ruby || return
  # The linker lets a library use what that glibc lacks, and leaves it with no version, as it does Ruby's functions.
  strangers=$(readelf --dyn-syms --wide "$3" |
    awk '$5 == "GLOBAL" && $7 == "UND" && $8 !~ /@|^(rb|ruby|rbimpl|st)_/ { print $8 }')
  [[ -z $strangers ]] || die "glibc $OLDEST_GLIBC lacks these:" "$strangers"
}
