# frozen_string_literal: true

require_relative "tools"

# Widely used C extensions, with a collection at every allocation and with their objects moved.
class ExtensionsTest < TallyTest
  include Tools

  Point = Struct.new(:x, :label)

  # Checks what `build` made, under stress and then across compactions.
  def self.exercise(name, feature, build:, check:)
    portable("#{name} under stress") do
      use feature
      instance_exec(instance_exec(0, &build), 0, &check)
      GC.stress = 1 # minors, which find missing barriers and are quick enough
      made = Array.new(3) { |i| instance_exec(i, &build) }
      made.each_with_index { |thing, i| instance_exec(thing, i, &check) }
      GC.stress = true
      instance_exec(instance_exec(3, &build), 3, &check)
      GC.stress = false
    end

    portable("#{name} under compaction", env: { TALLY_VERIFY: "1" }) do
      use feature
      made = Array.new(300) { |i| instance_exec(i, &build).tap { churn(200) } }
      GC.verify_compaction_references(expand_heap: true, toward: :empty)
      assert_operator GC.stat(:total_moved_objects), :>, 1000
      GC.auto_compact = true
      3.times do
        churn
        made.each_with_index { |thing, i| instance_exec(thing, i, &check) }
        GC.start
      end
    end
  end

  exercise "Nokogiri", "nokogiri",
           build: lambda { |i|
             xml = Nokogiri::XML("<list xmlns:n='urn:n'><n:item id='#{i}'>first</n:item><gone/></list>")
             xml.root.add_child("<item>added #{i}</item>")
             [xml.root.children, xml.at("gone").unlink, Nokogiri::HTML5("<p class=a>page #{i}").at_css("p.a")]
           },
           check: lambda { |(nodes, unlinked, paragraph), i|
             assert_equal ["first", "", "added #{i}"], nodes.map(&:text)
             assert_equal [i.to_s, "urn:n"], [nodes[0]["id"], nodes[0].namespace.href]
             assert_equal ["list", "page #{i}"], [unlinked.document.root.name, paragraph.text]
           }

  exercise "Oj", "oj",
           build: lambda { |i|
             json = %({"id":#{i},"tags":["a#{i}",1.5,null],"long":"#{"x" * 700}"})
             [Oj.load(json, mode: :strict), Oj::Parser.usual.parse(json), Oj.load(Oj.dump(Point.new(i, "p#{i}")))]
           },
           check: lambda { |(loaded, parsed, point), i|
             expected = { "id" => i, "tags" => ["a#{i}", 1.5, nil], "long" => "x" * 700 }
             assert_equal [expected, expected, Point.new(i, "p#{i}")], [loaded, parsed, point]
             assert_equal expected, Oj.load(Oj.dump(parsed, mode: :compat))
           }

  exercise "FFI", "ffi",
           build: lambda { |i|
             shape = Class.new(FFI::Struct) { layout :id, :int, :name, :pointer }
             record = shape.new.tap { |struct| struct[:name] = FFI::MemoryPointer.from_string("name #{i}") }
             order = FFI::Function.new(:int, %i[pointer pointer]) { |a, b| [a.read_int] <=> [b.read_int] }
             libc = FFI::DynamicLibrary.open(FFI::Platform::LIBC, FFI::DynamicLibrary::RTLD_LAZY)
             [record, order, FFI::Function.new(:void, %i[pointer size_t size_t pointer], libc.find_function("qsort"))]
           },
           check: lambda { |(record, order, qsort), i|
             numbers = FFI::MemoryPointer.new(:int, 3).write_array_of_int([i + 2, i, i + 1])
             qsort.call(numbers, 3, 4, order)
             assert_equal [[i, i + 1, i + 2], "name #{i}"], [numbers.read_array_of_int(3), record[:name].read_string]
           }
end
