# frozen_string_literal: true

require_relative "../../lib/program"
require_relative "../../lib/words"

# Stands for the code of a large application and its gems, which is loaded and then mostly left alone: classes with
# methods, blocks, literals and tables of settings.
module LargeCode
  CLASSES = 1500
  METHODS = 16

  class << self
    # Each class is called once, which fills some inline caches as booting does.
    def load_classes(count)
      count.times do |index|
        module_eval(source(index), "large_code/service_#{index}.rb")
        check(index)
      end
    end

    def check(index)
      Program.check("generated code", const_get("Service#{index}").new.step0([{ state: :open, rank: 2 }]),
                    { "service #{index}, step 0" => ["#{Words.word(index)}: 2"] })
    end

    private

    def source(index)
      <<~RUBY
        class Service#{index}
          PATTERN = /\\A#{Words.word(index)}-(\\d+)-#{index}\\z/
          SETTINGS = Array.new(24) { |i| ["setting \#{i}", { label: "label #{index}.\#{i}", roles: [:admin, i] }] }.to_h
          attr_accessor :account, :options, :result_#{index}
          #{Array.new(METHODS) { |step| method_source(index, step) }.join}
        end
      RUBY
    end

    def method_source(index, step)
      <<~RUBY
        def step#{step}(rows, limit: #{step + 10})
          raise ArgumentError, "#{Words.sentence(index + step, 5)} (#{index}.#{step})" if rows.size > limit
          { "service #{index}, step #{step}" => rows.map { |row| "#{Words.word(index + step)}: \#{row.fetch(:rank)}" } }
        end
      RUBY
    end
  end
end
