# frozen_string_literal: true

require_relative "support/tally_test"

# When objects become old: under explicit minors, and while `rgengc_allow_full_mark` is false.
class PromotionTest < TallyTest
  COUNT = 20_000
  HUGE = { array: ->(size) { Array.new(size) }, hash: ->(size) { (0...size).to_h { |key| [key, nil] } } }.freeze
  Payload = Class.new

  def promoted(&) = rise(-> { GC.stat(:old_objects) }, &)
  def majors = GC.stat(:major_gc_count)
  def keep_young = aside { @young = Array.new(COUNT) { |i| [i] } }

  def hold_back_majors
    settle
    GC.config(rgengc_allow_full_mark: false)
  end

  def automatic_minors(count)
    wanted = GC.count + count
    churn_until("#{count} minors") { GC.count >= wanted }
  end

  # A collector may promote early while nearly everything survives.
  { "a quiet program" => -> { settle },
    "a growing program" => -> { (@heap = Array.new(600_000) { [] }) && 3.times { minor } } }.each do |name, prepare|
    portable "explicit minors in #{name} promote at the third survival" do
      instance_exec(&prepare)
      GC.disable
      keep_young
      assert_operator promoted { 2.times { minor } }, :<, COUNT / 10
      assert_operator promoted { minor }, :>=, COUNT
    end
  end

  [Fixture::Resource, Fixture::LegacyResource].product([1, 2]).each do |owner, minors|
    portable "a #{owner} that is dropped after #{minors} explicit minors is freed by the next" do
      settle
      100.times { aside { owner.mapping(65_536).tap { minors.times { minor } } } }
      assert_operator Fixture.most_resources, :<, 10
    end
  end

  scenario "with majors held back, automatic minors promote nothing" do
    hold_back_majors
    assert_operator promoted { keep_young && automatic_minors(8) }, :<=, 0
    assert_equal Array.new(COUNT) { |i| [i] }, @young
  end

  scenario "with majors held back, minors that malloc starts promote nothing" do
    hold_back_majors
    wanted = GC.count + 8
    assert_operator promoted { keep_young && (String.new(capacity: MB) until GC.count >= wanted) }, :<=, 0
  end

  scenario "with majors held back, minors free requests that outlive several of them" do
    hold_back_majors
    before = majors
    growth = peak_growth_mb do
      30.times { aside { Array.new(2000) { "x" * 4000 }.tap { automatic_minors(3) }.clear } }
    end
    assert_equal before, majors
    assert_operator growth, :<, 100
  end

  HUGE.to_a.product([200, 5000, 300_000]).each do |(kind, make), size|
    scenario "with majors held back, children of an old #{kind} of #{size} stay young and alive" do
      holders = Array.new(300_000 / size) { make.call(size) }
      places = Array.new(300) { |i| [holders[i % holders.size], i * 7 % size] }
      hold_back_majors
      count = promoted do
        places.each_slice(100).with_index do |slice, round|
          aside { slice.each { |holder, key| holder[key] = [["child #{key}"], round] } }
          automatic_minors(4)
        end
      end
      assert_operator count, :<=, 0
      GC.verify_internal_consistency
      GC.config(rgengc_allow_full_mark: true)
      automatic_minors(4)
      found = places.map { |holder, key| holder[key] }
      assert_equal(places.map.with_index { |(_, key), i| [["child #{key}"], i / 100] }, found)
    end
  end

  HUGE.each do |kind, make|
    scenario "with majors held back, minors free what is overwritten in a huge old #{kind}" do
      holder = make.call(300_000)
      hold_back_majors
      aside { 2000.times { |i| (holder[i % 10] = Payload.new).then { churn(500) } } }
      automatic_minors(3)
      assert_includes 10..100, ObjectSpace.each_object(Payload).count
    end
  end

  scenario "with majors held back, minors come less often when they must trace many survivors again" do
    hold_back_majors
    aside { @young = Array.new(400_000) { |i| [i] } }
    churn(2_000_000)
    # Those survivors take 16 MB, and this makes about 100 MB of garbage.
    assert_operator rise(-> { GC.count }) { churn(2_000_000) }, :<, 60
  end

  { "GC.start" => -> { 3.times { GC.start } }, "explicit minors" => -> { 3.times { minor } },
    "Process.warmup" => -> { Process.warmup } }.each do |name, collect|
    scenario "with majors held back, objects are still promoted by #{name}" do
      hold_back_majors
      assert_operator promoted { keep_young && instance_exec(&collect) }, :>, COUNT * 0.9
    end
  end

  scenario "with majors held back, objects are still promoted by idle" do
    hold_back_majors
    goal = GC.stat(:old_objects) + (COUNT * 0.9)
    keep_young
    churn_until("a promotion", limit: 10_000_000) { GC::Tally.idle(0.01).then { GC.stat(:old_objects) > goal } }
    assert_equal Array.new(COUNT) { |i| [i] }, @young
  end

  scenario "promotion resumes when majors are allowed again" do
    hold_back_majors
    keep_young && automatic_minors(3)
    GC.config(rgengc_allow_full_mark: true)
    assert_operator promoted { automatic_minors(4) }, :>, COUNT * 0.9
  end

  scenario "what a major left young is not growth while majors are off" do
    GC.disable
    @heap = Array.new(800) { Array.new(250) { "x" * 100 } }
    GC.start
    GC.config(rgengc_allow_full_mark: false)
    GC.enable
    automatic_minors(4)
    assert_nil GC.latest_gc_info(:need_major_by)
  end

  # The wait ends when `idle` shows that the clock has asked for a major.
  scenario "a major that only the clock asks for is left to idle, and not reported as needed" do
    @heap = Array.new(1200) { Array.new(250) { "x" * 100 } }
    GC.start
    GC.config(rgengc_allow_full_mark: false)
    before = majors
    600.times do
      sleep 0.1
      churn(200_000)
      assert_nil GC.latest_gc_info(:need_major_by)
      GC::Tally.idle(0.01)
      break if majors > before
    end
    assert_operator majors, :>, before
  end
end
