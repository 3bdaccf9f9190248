# frozen_string_literal: true

require_relative "program"

# What a mostly idle service does: a small request every 10 ms.
module LightWork
  def self.run(seconds)
    deadline = Program.now + (seconds * 1e9)
    while Program.now < deadline
      fields = Array.new(100) { |i| ["field #{i}", "value #{i}"] }.to_h
      Program.check("field", fields["field 42"], "value 42")
      sleep 0.01
    end
  end
end
