# frozen_string_literal: true

require "fixture"

# The ways in which a Ruby object can refer to others. A kind makes an object with `width` slots, all nil, and reads
# and writes them. Kinds are frozen, so that Ractors can share them.
module Kinds
  # From 4.1, only the instances of a subclass are not frozen.
  class OpenRegexp < Regexp; end

  NAMES = Ractor.make_shareable(Array.new(100) { |i| :"@slot#{i}" })

  # Anything with [] and []=. The others override what differs.
  class Indexed
    attr_reader :width

    def initialize(width, klass = nil)
      @width = width
      @klass = klass
    end

    def make = @klass.new
    def get(object, slot) = object[slot]
    def set(object, slot, value) = object[slot] = value
    def to_s = "#{self.class.name}(#{[width, *@klass].join(', ')})"
  end

  # An array that starts in a slot of the right size, or outside the heap.
  class List < Indexed
    def make = Array.new(width)
  end

  # An array that shares its buffer until it is written to.
  class SharedList < Indexed
    def make = Array.new(width + 200)[100, width]

    def set(object, slot, value)
      super
      object.replace((object + Array.new(200))[0, width]) if slot.odd?
    end
  end

  # An array that C code writes to with no barrier.
  class RawList < List
    def set(object, slot, value) = Fixture.poke(object, slot, value)
  end

  # A hash whose keys are the references.
  class IdentityKeys < Indexed
    def make = {}.compare_by_identity
    def get(object, slot) = object.key(slot)&.then { |box| box.first if object[box] == slot }

    def set(object, slot, value)
      object.delete(object.key(slot))
      object[[value]] = slot
    end
  end

  # Instance variables, which the host keeps differently for each type of owner.
  class Variables < Indexed
    def get(object, slot) = object.instance_variable_get(NAMES[slot])
    def set(object, slot, value) = object.instance_variable_set(NAMES[slot], value)
  end

  # Instance variables that come and go, so that the shape becomes too complex.
  class Shapeless < Variables
    def make = Class.new.new

    def set(object, slot, value)
      object.remove_instance_variable(NAMES[slot]) if object.instance_variable_defined?(NAMES[slot])
      super
    end
  end

  # Instance variables of an object that a method of this kind makes.
  class Carrier < Variables
    def make = public_send(@klass)
    def match = "needle in #{width}".match(/(needle) in (\d+)/)
    def io = File.new(File::NULL).tap(&:close)
    def regexp = OpenRegexp.new("a{#{width}}")
    def singleton = Object.new.tap(&:singleton_class)
    def method_object = [].method(:size)
    def enumerator = [1].each
  end

  # Local variables captured by a closure.
  class Closure < Indexed
    def make
      first = second = third = nil
      [-> { [first, second, third] }, ->(value) { first = value }, ->(value) { second = value },
       ->(value) { third = value }]
    end

    def get(object, slot) = object[0].call[slot]
    def set(object, slot, value) = object[slot + 1].call(value)
  end

  # Local variables added to a binding.
  class Locals < Indexed
    def make = binding
    def get(object, slot) = (object.local_variable_get(:"v#{slot}") if object.local_variable_defined?(:"v#{slot}"))
    def set(object, slot, value) = object.local_variable_set(:"v#{slot}", value)
  end

  # The stack of a suspended fiber.
  class Suspended < Indexed
    def make
      Fiber.new do
        first = second = third = nil
        loop do
          slot, value = Fiber.yield(first, second, third)
          first, second, third = [first, second, third].tap { |all| all[slot] = value } if slot
        end
      end.tap(&:resume)
    end

    def get(object, slot) = object.resume[slot]
    def set(object, slot, value) = object.resume(slot, value)
  end

  # The variables of a thread that has finished.
  class ThreadLocals < Indexed
    def make = Thread.new { nil }.join
    def get(object, slot) = object.thread_variable_get(NAMES[slot])
    def set(object, slot, value) = object.thread_variable_set(NAMES[slot], value)
  end

  # Constants of an anonymous module.
  class Constants < Indexed
    def get(object, slot) = (object.const_get(:"C#{slot}", false).first if object.const_defined?(:"C#{slot}", false))

    def set(object, slot, value)
      object.send(:remove_const, :"C#{slot}") if object.const_defined?(:"C#{slot}", false)
      object.const_set(:"C#{slot}", [value])
    end
  end

  # Methods defined from blocks.
  class Methods < Indexed
    def get(object, slot) = (object.public_send(:"m#{slot}") if object.respond_to?(:"m#{slot}"))

    def set(object, slot, value)
      object.singleton_class.remove_method(:"m#{slot}") if object.respond_to?(:"m#{slot}")
      object.define_singleton_method(:"m#{slot}") { value }
    end
  end

  # Values of a weak-keyed map, whose keys the node holds.
  class WeakKeyed < Indexed
    def make = [ObjectSpace::WeakKeyMap.new, Array.new(width) { Object.new }]
    def get(object, slot) = object[0][object[1][slot]]
    def set(object, slot, value) = object[0][object[1][slot]] = value
  end

  Small = Struct.new(:a, :b, :c)
  Wide = Struct.new(*Array.new(150) { |i| :"m#{i}" })

  # Safe in any Ractor.
  PLAIN = Ractor.make_shareable(
    [*[2, 3, 8, 30, 200].map { |width| List.new(width) }, Indexed.new(12, Array), SharedList.new(90), RawList.new(5),
     Indexed.new(4, Hash), Indexed.new(40, Hash), IdentityKeys.new(12), Indexed.new(3, Small), Indexed.new(150, Wide),
     Variables.new(3, Object), Variables.new(100, Object), Closure.new(3),
     *%i[Unprotected Pinning Movable Embedded].map { |name| Indexed.new(4, Fixture.const_get(name)) }]
  )
  ALL = Ractor.make_shareable(
    [*PLAIN, *[String, Array, Hash, Time, RuntimeError, Class, Module, Mutex, Small].map { Variables.new(4, _1) },
     *%i[match io regexp singleton method_object enumerator].map { |name| Carrier.new(3, name) }, Shapeless.new(14),
     Locals.new(3), Suspended.new(3), ThreadLocals.new(3), Constants.new(3, Module), Methods.new(3, Object),
     WeakKeyed.new(3)]
  )
  # Large enough for a collector to treat differently.
  HUGE = Ractor.make_shareable([List.new(20_000), Indexed.new(5000, Hash)])
end
