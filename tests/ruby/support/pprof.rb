# frozen_string_literal: true

require "zlib"

# Reads enough of pprof's format for the tests, sharing no code with the writer.
module Pprof
  Sample = Struct.new(:functions, :allocated_objects, :allocated_bytes, :objects, :bytes, :labels)

  class << self
    def samples(file)
      profile = fields(Zlib.gunzip(file))
      strings = profile[6].map { |text| text.dup.force_encoding("UTF-8") }
      names = by_id(profile[5]) { |function| strings[function[2].first || 0] }
      places = by_id(profile[4]) { |location| names[fields(location[4].first)[1].first] }
      profile[2].map { |bytes| sample(fields(bytes), places, strings) }
    end

    private

    def by_id(messages) = messages.to_h { |bytes| fields(bytes).then { |message| [message[1].first, yield(message)] } }

    def sample(message, places, strings)
      labels = message[3].to_h { |label| fields(label).values_at(1, 2).map { |(index)| strings[index] } }
      Sample.new(numbers(message[1].first).map(&places), *numbers(message[2].first), labels)
    end

    def numbers(packed) = packed.bytes.then { |bytes| [].tap { |all| all << varint(bytes) until bytes.empty? } }

    def varint(bytes)
      digits = bytes.shift(bytes.index { |byte| byte < 128 } + 1)
      digits.reverse.inject(0) { |number, byte| (number << 7) | (byte & 127) }
    end

    # The values of each field, by its number.
    def fields(message)
      bytes = message.bytes
      found = Hash.new { |all, number| all[number] = [] }
      until bytes.empty?
        number, type = varint(bytes).divmod(8)
        found[number] << (type.zero? ? varint(bytes) : bytes.shift(varint(bytes)).pack("C*"))
      end
      found
    end
  end
end
