# A modular Ruby with tally and jemalloc, for applications' images to start from.
#
#   docker build --tag ruby-tally --build-arg RUBY_TARBALL=ruby-3.4.5.tar.xz .
#
# RUBY_TARBALL is a release's source in this directory, and dist/ holds the platform gem from `make dist`.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends build-essential autoconf gperf ruby rustc xz-utils \
      libffi-dev libgmp-dev libssl-dev libyaml-dev zlib1g-dev
ARG RUBY_TARBALL
ADD ${RUBY_TARBALL} /source/
RUN cd /source/*/ && { test -x configure || ./autogen.sh; } \
 && ./configure --prefix=/opt/ruby --with-modular-gc=/opt/ruby/lib/gc --enable-shared --disable-install-doc \
      debugflags=-g1 \
 && make -j"$(nproc)" main && make install HAVE_BASERUBY=no
ENV PATH=/opt/ruby/bin:$PATH
COPY dist/ /dist/
RUN gem install --local --no-document /dist/tally-gc-*-"$(uname -m)"-linux-gnu.gem && tally install

FROM ${BASE}
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libffi8 libgmp10 libjemalloc2 libssl3 \
      libyaml-0-2 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/ruby /opt/ruby
ENV PATH=/opt/ruby/bin:$PATH LD_PRELOAD=libjemalloc.so.2 RUBY_GC_LIBRARY=tally
RUN tally doctor
