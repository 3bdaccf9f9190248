# frozen_string_literal: true

require_relative "containers"

module Cliffs
  # Keeps items in a container for as long as the activity's lifetime says. It adds up the serials of those that go in
  # and subtracts those that come out, and what is left in the container must account for the difference.
  class Keeper
    Resident = Struct.new(:key)

    def initialize(activity, items)
      @activity = activity
      @items = items
      @capacity = [Program.scaled(activity.capacity), activity.batch].max
      @residents = activity.residents.zero? ? 0 : Program.scaled(activity.residents)
      @random = Random.new(1)
      start
    end

    def keep(items)
      case @activity.lifetime
      when :brief then keep_briefly(items)
      when :window then keep_in_window(items)
      when :random then @stored < @capacity ? keep_in_window(items) : keep_at_random(items)
      when :rounds then keep_for_round(items)
      when :forever then add(next_keys(items), items)
      end
    end

    def check
      residents = balance = 0
      @container.to_a.each do |entry|
        next unless entry

        entry.is_a?(Resident) ? residents += entry.key + 1 : balance += @items.serial(entry)
      end
      Program.check("residents", residents, (1..@residents).sum)
      Program.check("sum of the serials kept", balance, @balance)
    end

    private

    def start
      @stored = @balance = 0
      @container = Containers.for(@activity)
      keys = (0...@residents).to_a
      @container.add(keys, keys.map { |key| Resident.new(key) })
    end

    def next_keys(items) = (@residents + @stored).then { |first| (first...first + items.size).to_a }

    def keep_briefly(items)
      keys = next_keys(items)
      @container.add(keys, items)
      @container.retract(keys, items)
    end

    def keep_in_window(items)
      keys = Array.new(items.size)
      items.size.times do |n|
        keys[n] = @residents + ((@stored + n) % @capacity)
        take(keys[n]) if @stored + n >= @capacity
      end
      add(keys, items)
    end

    def keep_at_random(items)
      keys = Array.new(items.size) { @residents + @random.rand(@capacity) }.uniq
      keys.each { |key| take(key) }
      add(keys, items.take(keys.size))
    end

    def keep_for_round(items)
      if @stored >= @capacity
        check
        start
      end
      add(next_keys(items), items)
    end

    def add(keys, items)
      @container.add(keys, items)
      @stored += items.size
      @balance += @items.sum(items)
    end

    def take(key) = @balance -= @items.serial(@container.take(key))
  end
end
