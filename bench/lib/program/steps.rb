# frozen_string_literal: true

module Program
  # The measured part of a program: times each step, under the Meter.
  class Steps
    def initialize(first)
      @index = first
      @answer = 0
      @histogram = Histogram.new
    end

    def times(count, &)
      measured { count.times { take(&) } }.merge(answer: @answer)
    end

    # A major counts once it has started within the run and has finished marking.
    def through_majors(majors, cap, &)
      goal = GC.stat(:major_gc_count) + majors
      deadline = Program.now + (cap * 1e9).to_i
      done = false
      figures = measured do
        until done || Program.now > deadline
          take(&)
          done = GC.stat(:major_gc_count) >= goal && GC.latest_gc_info(:state) != :marking
        end
      end
      figures.merge(capped: !done)
    end

    def for_seconds(seconds, &)
      deadline = Program.now + (seconds * 1e9).to_i
      measured { take(&) while Program.now < deadline }
    end

    def take
      start = Program.now
      result = yield @index
      @histogram.record(Program.now - start)
      @answer = ((@answer * 31) + result) & 0xffff_ffff
      @index += 1
    end

    private

    def measured(&) = Meter.measure(&).merge(@histogram.figures)
  end
end
