# frozen_string_literal: true

require "foreign"

module Cliffs
  # The things that activities make, one class for each of Catalogue::ITEMS. `make(serial)` builds an item of about
  # `bytes`, and `serial(item)` reads that number back out of it.
  module Items
    def self.for(activity) = KINDS.fetch(activity.item).new(activity.bytes)

    # What all kinds share.
    class Kind
      def initialize(bytes)
        @bytes = bytes
      end

      def serial(item) = item.serial

      # YJIT compiles `times` and `each` but not `Array.new` or `sum`, whose cost would hide the collector's.
      def batch(first, count) = Array.new(count).tap { |items| count.times { |n| items[n] = make(first + n) } }

      def sum(items)
        total = 0
        items.each { |item| total += serial(item) }
        total
      end
    end

    # One slot, and nothing else.
    class Objects < Kind
      # Quicker to make than a Struct.
      class Plain
        attr_reader :serial

        def initialize(serial)
          @serial = serial
        end
      end

      def make(serial) = Plain.new(serial)
    end

    # Every byte is written, so that all of it is resident.
    class Strings < Kind
      def make(serial)
        text = " " * @bytes
        digits = serial.to_s
        text.bytesplice(0, digits.size, digits)
      end

      def serial(item) = item.to_i
    end

    # Many small objects, as from a parser or a database.
    class Documents < Kind
      ROW_BYTES = 400

      def make(serial) = Array.new(@bytes / ROW_BYTES) { |n| { id: n, name: serial.to_s, tags: [+"new", [n, +"a"]] } }

      def serial(item) = item.last[:name].to_i
    end

    # An array with no references in it.
    class Numbers < Kind
      def make(serial) = Array.new(@bytes / 8, serial)

      def serial(item) = item.last
    end

    # Copies of one hash.
    class HashCopies < Kind
      def make(serial) = (@template ||= (0...@bytes / 40).to_h { |n| [n, n] }).dup.tap { |copy| copy[0] = serial }

      def serial(item) = item[0]
    end

    # Copies of one set, each beside its serial.
    class SetCopies < Kind
      def make(serial) = [serial, (@template ||= Set.new(0...@bytes / 40)).dup]

      def serial(item) = (item.first if item.last.include?(0))
    end

    # A proc and its environment.
    class Closures < Kind
      def make(serial) = -> { serial }

      def serial(item) = item.call
    end

    # Objects with finalizers.
    class Finalized < Objects
      FINALIZER = proc {}

      def make(serial) = super.tap { |item| ObjectSpace.define_finalizer(item, FINALIZER) }
    end

    # Enumerators that have started and will never finish.
    class Enumerators < Kind
      def make(serial) = [serial, nil].each.tap(&:peek)

      def serial(item) = item.peek
    end

    # Ruby's own memory that its malloc hooks never see.
    class IOBuffers < Kind
      def make(serial) = IO::Buffer.new(@bytes).clear(1).tap { |buffer| buffer.set_value(:U64, 0, serial) }

      def serial(item) = item.get_value(:U64, 0)
    end

    # An extension's memory, of which Ruby is not told.
    class Blobs < Kind
      def make(serial) = Foreign::Blob.build(serial, @bytes, false)
    end

    # An extension's memory, of which Ruby is told.
    class ReportedBlobs < Kind
      def make(serial) = Foreign::Blob.build(serial, @bytes, true)
    end

    KINDS = { object: Objects, string: Strings, buffer: Strings, huge_buffer: Strings, document: Documents,
              numbers: Numbers, hash_copy: HashCopies, set_copy: SetCopies, closure: Closures, finalized: Finalized,
              enumerator: Enumerators, io_buffer: IOBuffers, blob: Blobs, reported_blob: ReportedBlobs }.freeze
  end
end
