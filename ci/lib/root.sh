# shellcheck shell=bash
# Fills a directory that will be the root of a chroot or a guest. Source common.sh first.

# Copies each file or directory to the same path under ROOT, with the shared libraries that it needs.
# copy_to_root ROOT PATH...
copy_to_root() {
  local root=$1 libraries
  shift
  mapfile -t libraries < <(find -H "$@" -type f \( -name '*.so' -o -perm -u+x \) -exec ldd {} + 2>/dev/null |
    awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u)
  local copy=(env -C / cp --parents --recursive --dereference --no-clobber --preserve=mode "--target-directory=$root")
  "${copy[@]}" "$@" && "${copy[@]}" "${libraries[@]}"
}

# bare_root ROOT RUBY: gives it a shell, the usual small commands, and that Ruby. It has no compiler, and no make.
bare_root() {
  local root=$1 prefix=${2%/bin/ruby} system
  need_packages busybox
  mkdir -p "$root"/{bin,dev,proc,sys,tmp}
  mapfile -t system < <(dpkg-query --listfiles libc6 libgcc-s1 | grep '\.so\.[0-9]$')
  copy_to_root "$root" /usr/bin/env /bin/busybox "$prefix"/{bin,lib/ruby} "${system[@]}"
  busybox --list | grep -vx busybox | while read -r name; do ln -s busybox "$root/bin/$name"; done
}
