# frozen_string_literal: true

require_relative "support/tally_test"

# Giving back what malloc holds, without stalling a busy program.
class TrimTest < TallyTest
  # qemu's own memory is part of the process. It grows as code is translated, which can bring a trim at the start.
  QEMU_MB = emulated? ? 40 : 0

  def trims = counter(:malloc_trims) - @qemu_trims.to_i

  # Frees every other one of 200 MB of buffers, so that none of them borders the top of malloc's heap.
  def fragment(size)
    @buffers = Array.new(200 * MB / size) { "x" * size }
    settle
    @qemu_trims = trims if emulated?
    @buffers.each_index { |i| @buffers[i] = nil if i.odd? }
  end

  def buffers_intact?(size) = @buffers.compact.all?("x" * size)

  scenario "the pages inside large dead buffers are given back with no trim, in a pause" do
    fragment(60_000)
    sweeps = -> { GC::Tally.pauses[:kinds][:sweep][:count] }
    assert_predicate rise(sweeps) { assert_operator rise(-> { rss }) { GC.start }, :<, -30 * MB }, :positive?
    assert_equal 0, trims
    assert buffers_intact?(60_000)
  end

  scenario "a trim waits for a quiet moment, even in a program that never wakes" do
    fragment(12_000)
    before = rss
    GC.start
    assert_equal 0, trims
    5.times { sleep 1 if trims.zero? }
    assert_equal 1, trims
    assert_operator rss, :<, before - (40 * MB)
    assert buffers_intact?(12_000)
  end

  scenario "holes that malloc uses again are not taken for growth" do
    fragment(20_000)
    GC.start
    5.times { sleep 1 if trims.zero? }
    assert_equal 0, rise(-> { trims }) { 300_000.times { "y" * 3000 } }
  end

  scenario "under a memory limit a trim does not wait", env: { TALLY_MEMORY_LIMIT: "#{230 + QEMU_MB}M" } do
    fragment(12_000)
    GC.start
    churn_until("a trim") { trims.positive? }
    assert_operator rss, :<, (190 + QEMU_MB) * MB
  end
end
