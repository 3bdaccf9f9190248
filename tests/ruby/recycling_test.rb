# frozen_string_literal: true

require_relative "support/tally_test"

# Freed buffers that are kept for the next mallocs.
class RecyclingTest < TallyTest
  def recycled(&) = rise(-> { counter(:recycled_bytes) }, &)
  def drop_buffers(count = 50_000) = count.times { |i| "x" * (700 + (i % 8 * 100)) }
  def net_malloc = GC.stat(scope: :ractor).values_at(:total_malloc_bytes, :total_free_bytes).inject(:-)

  # A minor that comes just after another has seen no demand, and keeps nothing.
  def fill_lists
    10.times do |round|
      drop_buffers(50_000 + (round * 1000))
      minor
      drop_buffers(100)
      break if counter(:recyclable_bytes).positive?
    end
    assert_predicate counter(:recyclable_bytes), :positive?
  end

  # Three threads without the GVL, while this one collects.
  def assert_shuffles(mixes_with_libc: true)
    threads = Array.new(3) { |seed| Thread.new { Fixture.shuffle_buffers(seed, 200_000, mixes_with_libc) } }
    drop_buffers(1000) && Thread.pass while threads.any?(&:alive?)
    assert_equal [0, 0, 0], threads.map(&:value)
  end

  scenario "buffers that die young are used again, and few are held" do
    assert_operator recycled { drop_buffers }, :>, MB
    assert_operator counter(:recyclable_bytes), :<=, rss / 50
  end

  jemalloc = system_library("libjemalloc.so.2")
  setups = { "glibc" => {}, "jemalloc" => { LD_PRELOAD: jemalloc }, "M:N threads" => { RUBY_MN_THREADS: "1" } }
  setups.each do |name, env|
    scenario "threads without the GVL share them, and may pass them to free, with #{name}", env: do
      skip "needs libjemalloc2" if env.value?(nil)
      fill_lists
      assert_operator recycled { assert_shuffles }, :>, MB
    end
  end

  scenario "the account balances" do
    assert_shuffles(mixes_with_libc: false)
    settle
    before = net_malloc
    assert_operator recycled { assert_shuffles(mixes_with_libc: false) }, :>, MB
    settle
    assert_in_delta before, net_malloc, 64 * 1024
  end

  scenario "GC.start and Process.warmup free them" do
    [-> { GC.start }, -> { Process.warmup }].each do |request|
      fill_lists
      request.call
      assert_equal 0, counter(:recyclable_bytes)
    end
  end

  scenario "a program that has gone quiet frees them" do
    fill_lists
    sleep 1.1
    GC::Tally.idle(0.01)
    assert_equal 0, counter(:recyclable_bytes)
  end

  scenario "safe mode frees them, and keeps no more" do
    fill_lists
    GC.config(tally_safe: true)
    assert_equal [0, 0], [recycled { drop_buffers }, counter(:recyclable_bytes)]
  end

  scenario "a limit that presses frees them" do
    fill_lists
    GC.config(tally_memory_limit: rss.to_s)
    assert_equal 0, counter(:recyclable_bytes)
  end

  scenario "none is kept while a second Ractor shares the heap" do
    Warning[:experimental] = false
    fill_lists
    Ractor.new { Ractor.receive }
    drop_buffers
    next assert_operator(recycled { drop_buffers }, :>, MB) if local_heaps?

    assert_equal [0, 0], [recycled { drop_buffers }, counter(:recyclable_bytes)]
  end

  scenario "a child goes on recycling" do
    fill_lists
    child = fork { exit!(recycled { drop_buffers } > MB && Fixture.shuffle_buffers(1, 9999, true).zero?) }
    assert_predicate Process.wait2(child).last, :success?
  end

  checker = system_library("libc_malloc_debug.so.0")
  scenario "a malloc that checks is given every buffer back", env: { LD_PRELOAD: checker, MALLOC_CHECK_: "3" } do
    skip "needs glibc 2.34" unless checker
    assert_equal [0, 0], [recycled { drop_buffers }, counter(:recyclable_bytes)]
  end
end
