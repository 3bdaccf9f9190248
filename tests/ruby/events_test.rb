# frozen_string_literal: true

require_relative "support/tally_test"

# What profilers see: GC events, and latest_gc_info inside them and inside signal handlers.
class EventsTest < TallyTest
  def work
    2.times do
      start_major
      finish_major
      churn(400_000)
      GC.start(immediate_sweep: false)
      churn(400_000)
    end
    GC.start
  end

  portable "each collection fires each event once, inside a pause", env: SLICED do
    @heap = ballast
    events = Fixture.count_events(false) { work }
    assert_equal [events[:collections]] * 3, events.values_at(:start, :end_mark, :end_sweep)
    assert_equal [events[:enter], 0, 0], events.values_at(:exit, :misplaced, :bad_info)
    assert_operator events[:enter], :>, events[:collections]
  end

  scenario "each pause fires enter and exit once", env: SLICED do
    @heap = ballast
    pauses = nil
    events = Fixture.count_events(false) { pauses = rise(-> { counter(:pause_count) }) { work } }
    assert_equal pauses, events[:enter]
  end

  scenario "each major is seen to finish exactly once", env: SLICED do
    @heap = ballast
    majors = nil
    events = Fixture.count_events(false) { majors = rise(-> { GC.stat(:major_gc_count) }) { work } }
    assert_equal majors, events[:majors_finished]
  end

  portable "every allocation and every free fires its event" do
    events = Fixture.count_events(true) do
      churn(400_000)
      1000.times { [Fixture::Embedded.new, 1e300 * rand, rand.to_r, Class.new] }
      GC.start
    end
    assert_operator events[:freed], :>, 400_000
    assert_equal events.values_at(:allocated, :freed), events.values_at(:newobj, :freeobj)
  end

  portable "the state can be read in a signal handler", env: SLICED do
    @heap = ballast
    samples = Fixture.sample_states { work }
    assert_equal 0, samples[:bad]
    assert_predicate samples.values_at(:outside, :marking, :sweeping).min, :positive?, samples.inspect
  end

  portable "allocation tracing forgets freed objects and follows moved ones" do
    require "objspace"
    ObjectSpace.trace_object_allocations do
      kept = Array.new(20_000) { [Object.new, __LINE__] }.each_slice(10).map(&:first)
      GC.compact
      churn
      assert(kept.all? { |object, line| ObjectSpace.allocation_sourceline(object) == line })
    end
  end
end
