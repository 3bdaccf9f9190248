# frozen_string_literal: true

require_relative "support/tally_test"

# Large weak maps, of which a minor visits only the entries that may be young.
class WeakMapTest < TallyTest
  Key = Struct.new(:number)

  def filled(kind, count)
    keys = Array.new(count) { Key.new(_1) }
    map = kind.new
    keys.each { map[_1] = _1.number }
    settle
    [map, keys]
  end

  [ObjectSpace::WeakMap, ObjectSpace::WeakKeyMap].each do |kind|
    scenario "a minor visits the new entries of a #{kind}" do
      skip "Ruby 4.1's tables cannot be walked by ranges" if RUBY_VERSION >= "4.1"
      map, keys = filled(kind, 50_000)
      visits = Array.new(20) do |round|
        10.times { map[Key.new(-1 - (10 * round) - _1)] = Object.new }
        minor
        GC.latest_gc_info(:weak_references_count)
      end
      assert_operator visits.last(10).max, :<, 5000
      assert(keys.all? { map[_1] == _1.number })
    end

    portable "a large #{kind} agrees with a model through every kind of change", env: { TALLY_VERIFY: "1" } do
      map, keys = filled(kind, 1500)
      random = Random.new(1)
      values = keys.to_h { [_1.number, _1.number] }
      4000.times do |step|
        case random.rand(100)
        when 0...50 then map[keys.push(Key.new(10_000 + step)).last] = values[10_000 + step] = "new #{step}"
        when 50...85 then map[Key.new(-1 - step)] = "doomed"
        when 85...95 then values.delete(keys.delete_at(-1 - random.rand(20)).number)
        when 95 then keys.sample(random:).then { map[_1] = values[_1.number] = "replaced #{step}" }
        when 96 then map.delete(keys.pop)
        when 97 then map.instance_variable_set(:@note, "note #{step}") if random.rand(4).zero?
        else minor
        end
        GC.compact if step == 2000
      end
      assert(keys.all? { map[_1].equal?(values[_1.number]) })
    end
  end

  scenario "entries that die young are gone after a minor or two" do
    map, keys = filled(ObjectSpace::WeakMap, 50_000)
    50.times do
      100.times { map[Object.new] = 0 }
      minor
    end
    assert_includes keys.size..(keys.size + 300), map.size
  end

  scenario "values that only a WeakKeyMap holds survive", env: { TALLY_TORTURE: "1,poison" } do
    map, keys = filled(ObjectSpace::WeakKeyMap, 5000)
    added = Array.new(2000) do |index|
      minor if (index % 50).zero?
      map[keys[index]] = "old #{index}" if (index % 175).zero?
      Key.new(-1 - index).tap { map[_1] = "new #{index}" }
    end
    assert_equal(Array.new(2000) { "new #{_1}" }, added.map { map[_1] })
    assert_equal(0.step(1999, 175).map { "old #{_1}" }, 0.step(1999, 175).map { map[keys[_1]] })
  end
end
