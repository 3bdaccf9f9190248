# frozen_string_literal: true

require_relative "tools"

# The exporter. Debian does not package the prometheus-client gem, so unless PROMETHEUS_CLIENT names the gem's lib/, a
# stand-in with the same interface takes its place.
class PrometheusTest < TallyTest
  include Tools

  def start
    $LOAD_PATH << ENV.fetch("PROMETHEUS_CLIENT", "#{__dir__}/stand_in")
    use "tally/prometheus", "prometheus/client/data_stores/direct_file_store"
    use "prometheus/client/formats/text" if ENV["PROMETHEUS_CLIENT"]
    Prometheus::Client.config.data_store = Prometheus::Client::DataStores::DirectFileStore.new(dir: "metrics")
    Tally::Prometheus.start(interval: 3600)
  end

  def scrape = Prometheus::Client::Formats::Text.marshal(Prometheus::Client.registry)
  def value(text, series) = Float(text[/^#{Regexp.escape(series)} (\S+)$/, 1])

  portable "promtool accepts the metrics" do
    start.tap { GC.start }.update
    promtool = "#{Libraries::ROOT}/pure/promtool/usr/bin/promtool"
    assert_includes scrape, "tally_gc_cpu_seconds_total{collector="
    assert_empty run_command(promtool, "check", "metrics", stdin_data: scrape)
  end

  scenario "the parts of resident memory add up" do
    start.update
    parts = scrape.scan(/^tally_resident_bytes\{.*part="(\w+)".*\} (\S+)$/).to_h
    assert_equal 9, parts.size
    assert_in_delta rss, parts.values.sum { |bytes| Float(bytes) }, 3 * MB
  end

  scenario "GC time inside requests is counted apart" do
    exporter = start
    GC.disable
    GC.start
    unit = GC::Tally.begin_unit
    inside = rise(-> { GC.total_time }) { GC.start }
    GC::Tally.end_unit(unit)
    exporter.update
    assert_in_epsilon inside / 1e9, Float(scrape[/^tally_gc_in_units_seconds_total\S* (\S+)$/, 1]), 0.05
  end

  scenario "a killed worker leaves its counts, and no gauge or file" do
    exporter = start
    GC.disable
    exporter.update
    files = Dir.children("metrics").sort
    Process.wait(worker = fork { 3.times { GC.start } && exporter.update.then { Process.kill(:KILL, Process.pid) } })
    assert_includes scrape, "pid=\"#{worker}\""
    totals = scrape.lines.grep(/\Atally_(collections_total|pause_seconds)/).sort
    exporter.update
    refute_includes scrape, "pid=\"#{worker}\""
    assert_equal totals, scrape.lines.grep(/\Atally_(collections_total|pause_seconds)/).sort
    assert_equal files, Dir.children("metrics").sort
  end

  scenario "a scrape does not miss the counts that are being taken from a dead worker" do
    exporter = start
    GC.disable
    exporter.update
    Process.wait(fork { exit!(3.times { GC.start } && exporter.finish.nil?) })
    majors = -> { value(scrape, 'tally_collections_total{collector="tally",kind="major"}') }
    before = majors.call
    scraper = nil
    interrupt = ->(path) { (scraper = Thread.new(&majors)).join(0.5) if path.include?("collections_total") }
    File.singleton_class.prepend(Module.new { define_method(:unlink) { |path| super(path).tap { interrupt[path] } } })
    exporter.update
    assert_equal before, scraper.value
  end

  scenario "forked workers add their own collections, and not their parent's again" do
    exporter = start
    GC.disable
    5.times { GC.start }
    [3, 4].each { |count| Process.wait(fork { exit!(count.times { GC.start } && exporter.finish.nil?) }) }
    exporter.update
    text = scrape
    assert_equal GC.stat(:major_gc_count) + 7, value(text, 'tally_collections_total{collector="tally",kind="major"}')
    pauses = GC::Tally.pauses[:kinds][:full][:count] + 7
    assert_equal pauses, value(text, 'tally_pause_seconds_count{kind="full"}')
    assert_equal pauses, value(text, 'tally_pause_seconds_bucket{kind="full",le="+Inf"}')
  end
end
