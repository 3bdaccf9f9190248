# frozen_string_literal: true

require_relative "support/tally_test"

# The heap grows past pages that another library has mapped at addresses of its own choosing, and leaves them alone.
class NeighboursTest < TallyTest
  def heap_address = Fixture.address(Object.new) / PAGE * PAGE

  # An address that is taken is no obstacle: the library would have gone elsewhere.
  def assert_grows_past(addresses)
    pages = addresses.select { |address| Fixture.map_page(address) }
    heap = Array.new(400) { |row| Array.new(500) { row.to_s.ljust(500) } }
    GC.verify_internal_consistency
    assert(heap.each_with_index.all? { |strings, row| strings.uniq == [row.to_s.ljust(500)] })
    assert_stat GC.stat
    heap.select!.with_index { |_, row| row % 50 == 49 }
    Process.warmup
    assert ballast_intact?(ballast)
    assert(pages.all? { |address| Fixture.page_intact?(address) })
  end

  portable "one page above the heap" do
    assert_grows_past [heap_address + (24 * MB)]
  end

  portable "pages every few megabytes, at any offset in a block" do
    assert_grows_past(Array.new(20) { |i| heap_address + (i * 5 * MB) + (i * 4096) })
  end

  # The collector's tables grow with the heap.
  portable "a page just after each mapping near the heap" do
    near = heap_address..(heap_address + (1 << 40))
    assert_grows_past(mappings.map(&:end).grep(near))
  end
end
